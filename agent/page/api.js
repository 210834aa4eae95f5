// Talks to the agent that served this page.

export class Locked extends Error {}

// The token comes after the #, and is taken out of the address so that it is not bookmarked or shown.
export function takeToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) {
    localStorage.setItem("token", token);
    history.replaceState(null, "", "/");
  }
  return Boolean(token);
}

async function post(path, body) {
  const headers = { Authorization: `Bearer ${localStorage.getItem("token")}` };
  const response = await fetch(`/api/v1/${path}`, { method: "POST", headers, body }).catch(() => {
    throw new Error("The agent is not answering. Start it with `peermf agent`.");
  });
  const answer = await response.json();
  if (!response.ok) throw new (response.status === 401 ? Locked : Error)(answer.error);
  return answer;
}

export const ask = (operation, fields = {}) => post(operation, JSON.stringify(fields));
export const upload = (file) => post(`import?${new URLSearchParams({ name: file.name })}`, file);
