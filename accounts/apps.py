from django.apps import AppConfig
from django.db.models.signals import post_migrate


class Accounts(AppConfig):
    name = "accounts"

    def ready(self) -> None:
        from accounts.triggers import restore

        post_migrate.connect(restore, sender=self)
