"""`kind: publish` sends datasets to files and stores."""
