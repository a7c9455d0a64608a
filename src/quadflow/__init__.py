"""Keeps RDF knowledge graphs up to date with Apache Airflow."""
