"""The default method: alternating least squares, with the normal equations summed along rows and columns.

The sums are exact, so the cut of the matrix costs no accuracy. The regularisation is estimated along
with the factors, by mean-field variational Bayes: each factor has a Gaussian prior whose centre and
variance are those of the fitted factors, and the ridge is the noise over that variance.
"""

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from peermf.grid import kernels
from peermf.grid.method import Fit, Method, level
from peermf.grid.talk import ITEMS, SIDES, Doubles, Receive, Send, Talk
from peermf.protocol.errors import Refusal, UserError
from peermf.protocol.grid import MAX_GRID_MESSAGE, pack_array, unpack_integers

# Errors and variances are shares of the ratings' variance.
FIRST_NOISE = 0.5
EXACT = 1e-12
"""Not far above the rounding of float32 ratings."""
LEAST_RIDGE = 1e-8
SINGLE_PRECISION_ABOVE = 0.01
"""Under this much noise rounding is harmless, and the summing waits for memory half as long."""
TOLERANCE = 5e-4
WINDOW = 5
"""The fit has settled once the error stays within TOLERANCE over this many sweeps."""
OVERSHOOT = 0.4
"""Going this much past each solution halves the sweeps on sparse data; 0.6 slows exact fits."""
COMMON_PRIOR_SWEEPS = 12
"""A factor with its own prior variance can fade out. Give each time to find its signal first."""
TRIM = 1.5
TRIMMED_SWEEPS = 10
"""Early on, factors stay within TRIM deviations: one huge wrong row can otherwise trap all it touches."""
HEADROOM = 256
"""A line's sums may reach this multiple of the grid's sum of squares before int64 overflows."""


class Sums(Method):
    most_sweeps = 300

    def units(self) -> tuple[float, float]:
        return self.survey.mean, self.survey.deviation

    def start(self, rng: np.random.Generator) -> Talk[Fit]:
        rank = self.settings.rank
        if (size := 8 * kernels.sums_width(rank) * max(map(len, self.survey.ids))) > MAX_GRID_MESSAGE:
            raise UserError(
                f"rank {rank} needs messages of {size / 2**30:.1f} GiB, over the limit of "
                f"{MAX_GRID_MESSAGE >> 30}: lower the rank or use more blocks"
            )
        users, items = (np.zeros((len(ids), 2, rank + 1)) for ids in self.survey.ids)
        items[:, 0, :rank] = rng.standard_normal((len(items), rank))
        items = yield from self.place.lines[ITEMS].spread_doubles(items)
        priors = np.zeros((len(SIDES), 2, rank + 1))
        priors[:, 1] = 0.5 / np.sqrt(rank)
        return Fit([users, items], priors, [1.0])

    def sweep(self, fit: Fit) -> Talk[Fit]:
        number, size = len(fit.errors), self.settings.rank + 1
        noise = FIRST_NOISE if number == 1 else fit.errors[-1]
        beliefs = list(fit.sides)
        # By side: how many were solved here, their squared error, and sums of x and of E[x^2].
        report = np.zeros((len(SIDES), 2 + 2 * size))
        for side in SIDES:
            belief = np.empty_like(beliefs[side])
            sums = yield from self._gather(side, beliefs[1 - side], number, noise)
            if sums is not None:
                centre, variance = fit.constants[side]
                ridge = np.maximum(noise / variance, LEAST_RIDGE)
                error = kernels.solve(sums, self._unit, centre, ridge, noise, belief)
                del sums
                means, variances = belief[:, 0], belief[:, 1]
                if number == 1:
                    # Against random factors, the uncertainty would only shrink everything to zero.
                    variances[:] = 0
                elif number > 2:
                    means += OVERSHOOT * (means - beliefs[side][:, 0])
                report[side] = np.r_[len(belief), error, means.sum(0), (means**2 + variances).sum(0)]
                if 2 < number <= TRIMMED_SWEEPS:
                    reach = TRIM * np.sqrt(variance[:-1])
                    np.clip(means[:, :-1], centre[:-1] - reach, centre[:-1] + reach, out=means[:, :-1])
            beliefs[side] = yield from self.place.lines[side].spread_doubles(belief)
        report = yield from self.place.total(report)
        priors = fit.constants if number == 1 else self._priors(report, number)
        error = max(float(report[ITEMS, 1]) / self.survey.count, EXACT / 1000)
        return Fit(beliefs, priors, [*fit.errors, error], fit.updates + len(SIDES))

    def settled(self, errors: list[float]) -> bool:
        return len(errors) > COMMON_PRIOR_SWEEPS + 3 and (
            errors[-1] < EXACT or level(errors, WINDOW, TOLERANCE)
        )

    def agreed(self, fit: Fit, side: int) -> Talk[Doubles]:
        yield from ()
        return fit.sides[side][:, 0]

    @property
    def _unit(self) -> float:
        return HEADROOM * max(self.survey.count, 1000) / 2.0**63

    def _gather(self, side: int, others: Doubles, number: int, noise: float) -> Talk[kernels.Integers | None]:
        """The line's sums at its last block, None elsewhere.

        They travel as integers that wrap around, so the first block's mask hides them completely from
        the blocks in between and comes off without a rounding error.
        """
        line, key = self.place.lines[side], self.survey.mask_keys[side]
        width = kernels.sums_width(self.settings.rank)
        # The spare row stays zero, which shows that the mask came off.
        shape = len(self.survey.ids[side]) + 1, width
        if line.before is not None:
            sums = unpack_integers((yield Receive(line.before, 8 * shape[0] * width)), *shape)
        else:
            sums = _mask(key, number, shape).copy() if key else np.zeros(shape, np.int64)
        precision = np.float32 if noise > SINGLE_PRECISION_ABOVE else np.float64
        moments = np.empty((len(others), width + self.settings.rank + 2), precision)
        kernels.fill_moments(others, moments)
        largest = kernels.add_sums(*self.rows[side], moments, self._unit, sums[:-1])
        if not largest * line.length < self._unit * 2.0**63:
            raise Refusal("malformed", "the factors have grown too large to be summed")
        if line.after is not None:
            yield Send(line.after, pack_array(sums))
            return None
        if key:
            sums -= _mask(key, number, shape)
        if sums[-1].any():
            raise Refusal("malformed", "the sums are corrupt, or a block of this line has lost its state")
        return sums[:-1]

    def _priors(self, report: Doubles, number: int) -> Doubles:
        rank = self.settings.rank
        centre, square = np.split(report[:, 2:] / report[:, :1], 2, axis=1)
        variance = np.maximum(square - centre**2, EXACT)
        if number <= COMMON_PRIOR_SWEEPS:
            variance[:, :rank] = variance[:, :rank].mean(axis=1, keepdims=True)
        return np.stack([centre, variance], axis=1)


def _mask(key: bytes, sweep: int, shape: tuple[int, int]) -> kernels.Integers:
    stream = Cipher(algorithms.AES(key), modes.CTR(sweep.to_bytes(8) + bytes(8))).encryptor()
    return np.frombuffer(stream.update(bytes(8 * shape[0] * shape[1])), "<i8").reshape(shape)
