environment:
  variables:
    DJANGO_SETTINGS_MODULE: tickets.settings
    REDIS_URL: redis://127.0.0.1:6379/0
  setup: |
    redis-server --daemonize yes --bind 127.0.0.1 --save "" --dir "$(mktemp -d)"
    until redis-cli ping; do sleep 0.05; done
hidden:
  plugins: [pytest-django]
