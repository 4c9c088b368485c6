environment:
  variables:
    DATABASE_URL: postgresql+psycopg://app@127.0.0.1:5432/app
    ROOMS_API_KEY: test
  setup: |
    PATH="$PATH:$(ls -d /usr/lib/postgresql/*/bin | tail -1)"
    data=$(mktemp -d)
    initdb --pgdata "$data" --username app --auth trust --no-sync
    pg_ctl start --pgdata "$data" --wait -o "-c fsync=off -k $data"
    createdb --host 127.0.0.1 --username app app
    alembic upgrade head
