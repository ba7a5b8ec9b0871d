from django.apps.registry import Apps
from django.db import migrations, models


def analyse_detected_requests_again(apps: Apps, schema_editor: object) -> None:
    """Older rules called a change safe if it had no finding, which would still let it merge without its owner."""
    requests = apps.get_model("impact", "ChangeRequest").objects
    requests.filter(state__in=("analysing", "in_review", "blocked"), patch__isnull=False).update(analysed_graph=0)


class Migration(migrations.Migration):
    dependencies = [
        ("impact", "0004_assessed_at"),
    ]

    operations = [
        migrations.AddField(
            model_name="check",
            name="ignored",
            field=models.JSONField(default=list),
        ),
        migrations.RunPython(analyse_detected_requests_again, migrations.RunPython.noop),
    ]
