"""What every layer shares: settings, connections, storage, files, hashing, messages, progress and redaction."""
