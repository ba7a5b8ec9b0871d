import json

from tests.inputs import manifest, node
from tests.installation import free_port

BASE = "CREATE TABLE t (a int, b int); CREATE VIEW v AS SELECT a, b FROM t; CREATE VIEW w AS SELECT a FROM v;"


def test_offline_it_needs_no_database_and_exits_by_the_effect(weir):
    weir.write("base/all.sql", BASE)
    weir.write("head/all.sql", BASE.replace("FROM t", "FROM t WHERE b > 0"))
    check = ("check", "--base", "base", "--head", "head", "--dialect", "postgres")
    assert "v is filtered differently" in weir.run(*check, status=1).stdout
    assert "`w`" in weir.run(*check, "--format", "markdown", "--fail-on", "breaks").stdout
    assert json.loads(weir.run(*check, "--json", "--fail-on", "changes", status=1).stdout)["verdict"] == "changes"
    assert "Nothing changes" in weir.run("check", "--base", "base", "--head", "base", "--dialect", "postgres").stdout
    assert "dialect" in weir.run(*check[:-2], status=2).stderr
    assert not (weir.folder / "home").exists()
    nobody = {"WEIR_URL": f"http://127.0.0.1:{free_port()}", "WEIR_TOKEN": "x"}
    assert "Cannot reach" in weir.run(*check, status=3, **nobody).stderr


def test_it_says_which_seeds_it_could_not_compare(weir):
    seed = node("codes", kind="seed", checksum={"name": "path", "checksum": "seeds/codes.csv"})
    weir.write("build/manifest.json", manifest(seed).text)
    check = ("check", "--base", "build", "--head", "build")
    assert "Seeds over 1 MB (1) are compared row by row only with" in weir.run(*check).stdout
    assert json.loads(weir.run(*check, "--json").stdout)["uncompared_seeds"] == ["seeds/codes.csv"]


def test_without_a_base_it_compares_with_the_last_import(weir):
    weir.write("base/all.sql", BASE)
    weir.write("head/all.sql", BASE.replace("a int, ", ""))
    assert "no import to compare with" in weir.run("check", "--head", "head", status=2).stderr
    weir.run("import", "sql", "base", "--dialect", "postgres")
    assert "v will fail" in weir.run("check", "--head", "head", status=1).stdout
