from importlib import import_module

from django.apps import AppConfig


class AccountsConfig(AppConfig):
    name = "accounts"

    def import_models(self) -> None:
        super().import_models()
        for module in ("channels.models", "digest_models", "seats"):
            import_module(f"accounts.{module}")
