"""The Airflow plugin. Airflow finds `plugin` and `pods` by their entry points; nothing else imports Airflow."""
