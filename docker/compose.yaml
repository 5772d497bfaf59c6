# DATA=/path/to/data RUNS=/path/to/runs docker compose -f docker/compose.yaml run --rm crohnlab
services:
  crohnlab:
    image: crohnlab:0.4.0
    build:
      context: ..
      dockerfile: docker/Dockerfile
    command: [fit, --config, best, data.root=/data, trainer.accelerator=gpu]
    user: ${RUN_AS:-10001}
    init: true
    shm_size: 8gb # loader workers pass batches through it, and the default is 64 MB
    environment:
      USER: crohnlab # torch asks for a name, which a RUN_AS id lacks in the image
      WANDB_MODE: ${WANDB_MODE:-offline}
      WANDB_API_KEY:
    volumes:
      - ${DATA:?Set DATA to the data set}:/data:ro
      - ${RUNS:?Set RUNS to a folder for the results}:/runs
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu]
