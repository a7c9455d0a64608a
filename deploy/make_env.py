"""Prints new secrets for docker-compose.yaml."""

import base64
import secrets

# Hexadecimal, because they stand unescaped in addresses and JSON.
for name in ("ADMIN_PASSWORD", "API_SECRET", "POSTGRES_PASSWORD", "REDIS_PASSWORD", "S3_SECRET"):
    print(f"{name}={secrets.token_hex(16)}")
print(f"JWT_SECRET={secrets.token_hex(64)}")
print(f"FERNET_KEY={base64.urlsafe_b64encode(secrets.token_bytes(32)).decode()}")
