# A 2 x 2 grid of block agents. Each container holds only its own key and its own block.
#
#   docker compose -f deploy/grid-compose.yml up
#
# PEERMF_RATINGS is the absolute path of a ratings file to cut; without it the data is generated.
name: peermf-grid

x-service: &service
  build:
    context: ..
    dockerfile: deploy/Dockerfile
    args:
      USES: files grid
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-block: &block
  <<: *service
  command: [grid-block, /state/invitation, /state/ratings.csv, --state, /state, --factors, /state/factors.npz]
  restart: on-failure
  depends_on: &after-setup
    setup:
      condition: service_completed_successfully

services:
  setup:
    <<: *service
    command:
      - grid-create
      - /grid
      - --keep
      - --bootstrap=bootstrap:7440
      - --blocks=2x2
      - --rank=${PEERMF_RANK:-10}
      - --method=${PEERMF_METHOD:-sums}
      - --ratings=/ratings
      - --generate
    network_mode: none
    healthcheck:
      disable: true
    volumes:
      - ${PEERMF_RATINGS:-/dev/null}:/ratings:ro
      - bootstrap:/grid/bootstrap
      - block-1-1:/grid/block-1-1
      - block-1-2:/grid/block-1-2
      - block-2-1:/grid/block-2-1
      - block-2-2:/grid/block-2-2

  bootstrap:
    <<: *service
    command: [bootstrap, /state/invitation]
    restart: on-failure
    depends_on: *after-setup
    volumes: ["bootstrap:/state"]

  block-1-1:
    <<: *block
    volumes: ["block-1-1:/state"]

  block-1-2:
    <<: *block
    volumes: ["block-1-2:/state"]

  block-2-1:
    <<: *block
    volumes: ["block-2-1:/state"]

  block-2-2:
    <<: *block
    volumes: ["block-2-2:/state"]

volumes:
  bootstrap:
  block-1-1:
  block-1-2:
  block-2-1:
  block-2-2:
