# A whole swarm on one machine. docs/deployment.md has the variables and the reasons.
#
#   docker compose up --detach --scale agent=48
#   docker compose exec enrol peermf watch
#   docker compose exec --index 1 agent peermf recommend
name: peermf

# Each service is built with only the libraries that it uses.
x-build: &build
  context: .
  dockerfile: deploy/Dockerfile

x-service: &service
  init: true
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local

services:
  # Alone holds the root key and the data set. It gives each new agent one user, and keeps the score.
  enrol:
    <<: *service
    build:
      <<: *build
      args:
        USES: files
    command:
      - enrol
      - /state
      - --bootstrap=bootstrap:7440
      - --bootstrap-invitation=/bootstrap/invitation
      - --ratings=/ratings
      - --catalogue=/catalogue
      - --loss=${PEERMF_LOSS:-wmf}
      - --rule=${PEERMF_RULE:-pooled}
      - --rank=${PEERMF_RANK:-20}
      - --holdout=${PEERMF_HOLDOUT:-0.2}
      - --interval=${PEERMF_INTERVAL:-0.5}
      - --rest=${PEERMF_REST:-600}
    environment:
      PEERMF_TICKET: /ticket/ticket
    healthcheck:
      interval: 3s
    volumes:
      - /state
      - ticket:/ticket
      - bootstrap:/bootstrap
      - type: bind
        source: ${PEERMF_RATINGS:-/dev/null}
        target: /ratings
        read_only: true
        bind: {create_host_path: false}
      - type: bind
        source: ${PEERMF_CATALOGUE:-/dev/null}
        target: /catalogue
        read_only: true
        bind: {create_host_path: false}

  bootstrap:
    <<: *service
    build:
      <<: *build
      args:
        USES: ""
    command: [bootstrap, /bootstrap/invitation]
    volumes: ["bootstrap:/bootstrap:ro"]
    depends_on:
      enrol:
        condition: service_healthy

  agent:
    <<: *service
    # The rule is in the name, so that `up` with another rule builds another image.
    image: peermf-agent:${PEERMF_RULE:-pooled}
    pull_policy: never
    build:
      <<: *build
      args:
        USES: ${PEERMF_RULE:-pooled}
    command: [enrolled-agent]
    environment:
      PEERMF_ENROLMENT: enrol
      PEERMF_TICKET: /ticket/ticket
    deploy:
      replicas: 48
    stop_grace_period: 20s
    volumes:
      # Without a name, a volume belongs to one replica alone.
      - /state
      - ticket:/ticket:ro
    depends_on:
      enrol:
        condition: service_healthy
      bootstrap:
        condition: service_started

volumes:
  bootstrap:
  ticket:

networks:
  default:
    internal: true
