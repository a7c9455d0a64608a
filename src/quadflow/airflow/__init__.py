"""Plans as Airflow DAGs, and an Airflow to run them on."""
