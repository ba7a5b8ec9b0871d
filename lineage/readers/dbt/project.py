"""A dbt project's artifacts to a Batch."""

from dataclasses import replace

from sqlglot import exp

from accounts.errors import BadInput
from lineage.batch import Batch, Edge, Gap, Process
from lineage.gap_reasons import GapReason
from lineage.readers.collector import Collector, Context, in_dependency_order
from lineage.readers.dbt import assets, materializations
from lineage.readers.dbt.artifacts import Artifacts, Node, config, meta, parents, refusing_damage
from lineage.readers.dbt.run_stamps import mask_run_stamps
from lineage.sql.analyser import Analyser, Analysis
from lineage.sql.dialects import find_dialect
from lineage.sql.ledger import Table
from lineage.sql.parsing import parse_script
from lineage.sql.queries import EPHEMERAL_PREFIX
from lineage.sql.statements import Plan, Purpose, plan
from lineage.vocabulary import AssetKey, AssetKind, Criticality

_ONE_COLUMN_TESTS = ("unique", "not_null", "accepted_values")


def read(artifacts: Artifacts, context: Context) -> Batch:
    with refusing_damage():
        reader = _Reader(artifacts, context)
    return reader.read()


class _Reader:
    def __init__(self, artifacts: Artifacts, context: Context) -> None:
        self.artifacts = artifacts
        self.collector = Collector(context)
        try:
            self.dialect = find_dialect(context.dialect or artifacts.metadata.get("adapter_type") or "ansi")
        except BadInput as error:
            raise BadInput(f"{error} Name the nearest one with --dialect.") from None
        self.analyser = Analyser(self.dialect, self._lookup, context.namespace)
        self.nodes = {key: node for key, node in sorted(artifacts.nodes.items()) if assets.kind_of(node)}
        self.parents = {key: parents(node) for key, node in self.nodes.items()}
        self.keys: dict[str, AssetKey] = {}
        self.spellings: dict[str, str] = {}
        # Sources go last: one that is the same table as a seed or model adds nothing to it.
        for unique_id, node in sorted(self.nodes.items(), key=lambda item: item[1]["resource_type"] == "source"):
            self._register(unique_id, node)

    def read(self) -> Batch:
        builders = {key: unique_id for unique_id, key in reversed(self.keys.items())}
        order = in_dependency_order(
            {key: [builders[self.keys[each]] for each in its if each in self.keys] for key, its in self.parents.items()}
        )
        for done, unique_id in enumerate(order, 1):
            if self.nodes[unique_id]["resource_type"] not in ("seed", "source"):
                self._trace(unique_id, self.nodes[unique_id])
            self.collector.context.progress(done, len(order))
        if self.artifacts.catalog is None:
            self.collector.notes.append(
                "There is no catalog.json, so column types and the columns of sources and seeds are unknown. "
                "`dbt docs generate` writes one."
            )
        return self.collector.batch()

    def _register(self, unique_id: str, node: Node) -> None:
        kind = assets.kind_of(node)
        assert kind
        name = f"{node.get('package_name')}.{node['name']}" if kind == AssetKind.TEST else node["name"]
        if kind == AssetKind.DATASET:
            parts = assets.table_parts(node, self.dialect)
            name = ".".join(parts)
            if node["resource_type"] == "source" and self.collector.key(name) not in self.collector.assets:
                # Another project may know the table under a shorter name.
                name = self.spellings[name] = self.collector.table(parts).name
            if assets.is_ephemeral(node):
                for spelling in (node["name"], node.get("alias")):
                    self.spellings[self.dialect.fold(f"{EPHEMERAL_PREFIX}{spelling}")] = name
        key = self.keys[unique_id] = self.collector.key(name, kind)
        asset = replace(assets.describe(node, key, self.artifacts, self.dialect), criticality=self._criticality(node))
        if first := self.collector.assets.get(key):
            asset = replace(
                first,
                aliases=first.aliases + asset.aliases,
                owner=first.owner or asset.owner,
                criticality=first.criticality or asset.criticality,
                columns=first.columns if first.complete else asset.columns,
                complete=first.complete or asset.complete,
            )
        self.collector.add(asset)

    def _criticality(self, node: Node) -> str:
        written = meta(node).get("criticality")
        try:
            return Criticality.parse(str(written)) if written else ""
        except BadInput as error:
            self.collector.notes.append(f"{node['name']} is left unrated. {error}")
            return ""

    def _lookup(self, parts: tuple[str, ...]) -> Table:
        name = self.spellings.get(".".join(parts))
        return self.collector.table(tuple(name.split(".")) if name else parts)

    def _trace(self, unique_id: str, node: Node) -> None:
        asset = self.collector.assets[self.keys[unique_id]]
        inputs = [self.keys[parent] for parent in self.parents[unique_id] if parent in self.keys]
        if asset.key.kind == AssetKind.TEST and inputs:
            subject = self.keys.get(node.get("attached_node") or "", inputs[-1])
            asset = replace(asset, attributes={**asset.attributes, "belongs_to": subject.name})
        statement = self._statement(node, inputs)
        if isinstance(statement, Plan):
            existing = Table(asset.key.name, asset.columns, asset.complete)
            analysis = self.analyser.analyse(statement, asset.key, unique_id, existing)
            asset = materializations.built_asset(asset, analysis, node, self.dialect)
            gap = (
                GapReason.DATASET_LEVEL_ONLY,
                "dbt says that it depends on {}, but its compiled SQL does not read it.",
            )
        else:
            analysis = Analysis(Process(unique_id, asset.key, node.get("raw_code") or ""), (), ())
            gap = statement
        seen = {edge.source for edge in analysis.edges}
        unseen = [key for key in dict.fromkeys(inputs) if key not in seen]
        analysis = analysis._replace(
            edges=(*analysis.edges, *(Edge.opaque(key, asset.key, unique_id) for key in unseen))
        )
        if unseen and (analysis.process.binding or not analysis.gaps):
            detail = gap[1].format(", ".join(self.collector.assets[key].label for key in unseen))
            analysis = analysis._replace(gaps=(*analysis.gaps, Gap(asset.key, gap[0], detail)))
        if inputs and not analysis.process.binding:
            # dbt names the inputs even where the SQL cannot be read.
            analysis = analysis._replace(gaps=tuple(each._replace(unbounded=False) for each in analysis.gaps))
        self.collector.add(asset)
        self.collector.add_analysis(materializations.built_edges(asset, analysis, node))

    def _statement(self, node: Node, inputs: list[AssetKey]) -> Plan | tuple[GapReason, str]:
        """The node's SELECT, or why there is none."""
        if node["resource_type"] not in ("model", "snapshot", "test"):
            return GapReason.DATASET_LEVEL_ONLY, "It depends on {} as a whole."
        if node.get("language") == "python":
            return GapReason.PYTHON_MODEL, "It is Python, and reads {}."
        sql = node.get("compiled_code") or self._generic_test_sql(node, inputs)
        if not sql:
            return GapReason.NOT_COMPILED, "It has no compiled SQL, and reads {}."
        for parent in filter(None, map(self.nodes.get, parents(node))):
            external = parent["resource_type"] == "source" and not assets.relation_parts(parent, self.dialect)
            if external and parent.get("relation_name"):
                sql = sql.replace(parent["relation_name"], self._quoted(self.keys[parent["unique_id"]]))
        statements = parse_script(mask_run_stamps(sql, node, self.artifacts.metadata), self.dialect)
        plans = [each for each in (plan(each, self.dialect) for each in statements) if each.purpose != Purpose.NOTHING]
        if len(plans) != 1:
            return GapReason.UNSUPPORTED_SQL, "Its SQL is not one SELECT. It reads {}."
        only = plans[0]
        return (
            only if only.purpose == Purpose.QUERY else only._replace(query=None, detail=only.detail or "not a SELECT")
        )

    def _generic_test_sql(self, node: Node, inputs: list[AssetKey]) -> str:
        """dbt's own one-column tests can be followed without being compiled."""
        test, column = node.get("test_metadata") or {}, node.get("column_name")
        plain = test.get("name") in _ONE_COLUMN_TESTS and not test.get("namespace") and not config(node).get("where")
        if not (plain and column and len(inputs) == 1):
            return ""
        return f"select {column} from {self._quoted(inputs[0])} where {column} is null"

    def _quoted(self, key: AssetKey) -> str:
        return ".".join(self.dialect.text(exp.to_identifier(part, quoted=True)) for part in key.name.split("."))
