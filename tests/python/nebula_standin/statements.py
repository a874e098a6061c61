"""Runs parsed statements. Those about the schema ask metad; the rest use graphd's stale copy."""

from nebula_standin.data import Space, Table
from nebula_standin.faults import WATERMARK, Refusal, semantic_error, storage_error
from nebula_standin.values import EMPTY, DataSet, encode

ID = "ID ( VERTEX )"
EDGE_KEY = "SRC ( EDGE )", "DST ( EDGE )", "RANK ( EDGE )"


class Login:
    def __init__(self, cluster):
        self.cluster, self.space_name = cluster, None

    @property
    def space(self):
        if self.space_name not in self.cluster.spaces:
            raise semantic_error("Space was not chosen.")
        return self.cluster.spaces[self.space_name]

    def find(self, kind, name, when=None, error=None):
        table = self.space.tables(when).get(name)
        if table is None or table.kind != kind:
            raise error or Refusal(f"{kind.title()}NotFound: {kind.title()}Name `{name}`")
        return table

    def known(self, kind, name, error=None):
        return self.find(kind, name, self.cluster.graphd_time, error)

    def stored(self, table):
        """The version of the table that storaged has."""
        for found in self.space.tables(self.cluster.storaged_time).values():
            if found.number == table.number:
                return found
        raise storage_error(f"{table.kind.title()} not found.")

    def shuffled(self, names, rows):
        if len(rows) > self.cluster.limits.rows_in_memory:
            raise Refusal(WATERMARK)
        self.cluster.random.shuffle(rows)
        return DataSet(names, rows)

    def use(self, name):
        space = self.cluster.spaces.get(name)
        if space is None or space.created > self.cluster.graphd_time:
            raise Refusal(f"SpaceNotFound: SpaceName `{name}`")
        self.space_name = name

    def create_space(self, name, options):
        cluster, parts = self.cluster, options.get("PARTITION_NUM", 100)
        if name in cluster.spaces:
            raise Refusal("Existed!")
        number = next(cluster.numbers)
        cluster.spaces[name] = Space(number, name, parts, options["VID_TYPE"], cluster.time)

    def drop_space(self, name):
        self.cluster.spaces.pop(name, None)

    def describe_space(self, name):
        if name not in self.cluster.spaces:
            raise Refusal("SpaceNotFound: ")
        space = self.cluster.spaces[name]
        row = {"ID": space.number, "Name": name, "Partition Number": len(space.leaders)}
        row |= {"Replica Factor": 2, "Charset": "utf8", "Collate": "utf8_bin"}
        row |= {"Vid Type": space.vid_type.type.upper(), "Comment": ...}
        return DataSet.of(row, [row.values()])

    def show_tags(self, kind="TAG"):
        names = [name for name, table in self.space.tables().items() if table.kind == kind]
        return DataSet.of(["Name"], [[name] for name in sorted(names, key=str.encode)])

    def show_edges(self):
        return self.show_tags("EDGE")

    def show_tag_indexes(self):
        rows = [[name, tag, ...] for tag, (name, _) in self.space.indexes.items()]
        return DataSet.of(["Index Name", "By Tag", "Columns"], rows)

    def show_parts(self):
        hosts = [f"{host}:{port}" for host, port in self.cluster.advertised("storaged")]
        leaders = self.space.leaders.items()
        rows = [[part, hosts[leader], ", ".join(hosts), ""] for part, leader in leaders]
        return DataSet.of(["Partition ID", "Leader", "Peers", "Losts"], rows)

    def show_meta_leader(self):
        host, port = self.cluster.advertised("metad")[self.cluster.meta_leader]
        names = ["Meta Leader", "secs from last heart beat"]
        return DataSet.of(names, [[f'"{host}":{port}', 1]])

    def describe(self, kind, name):
        rows = [
            [c.name, c.type, "YES" if c.nullable else "NO", default, ...]
            for c in self.find(kind, name).columns.values()
            for default in [... if c.default is None else c.default]
        ]
        return DataSet.of(["Field", "Type", "Null", "Default", "Comment"], rows)

    def create(self, kind, name, columns, may_exist):
        old = self.space.tables().get(name)
        if old is None:
            table = Table(kind, next(self.cluster.numbers), name, columns)
            self.space.change(self.cluster.time, name, table)
        elif old.kind != kind or not may_exist:
            raise Refusal("Existed!" if old.kind == kind else "Conflict!")

    def create_index(self, name, tag):
        self.space.indexes[self.find("TAG", tag).name] = name, set()

    def alter(self, kind, name, columns):
        old = self.find(kind, name)
        if any(column.name in old.columns for column in columns):
            raise Refusal("Existed!")
        table = Table(kind, old.number, name, [*old.columns.values(), *columns], old.version + 1)
        self.space.change(self.cluster.time, name, table)

    def drop(self, kind, name, may_lack):
        old = self.space.tables().get(name)
        if not may_lack or (old and old.kind == kind):
            self.space.change(self.cluster.time, self.find(kind, name).name, None)

    def insert(self, kind, name, names, rows):
        table = self.known(kind, name, semantic_error(f"No schema found for `{name}'"))
        for column in names:
            if column not in table.columns:
                raise semantic_error(f"Unknown column `{column}' in schema")
        if any(len(values) != len(names) for _, values in rows):
            raise semantic_error("Column count doesn't match value count.")
        self.space.check_vids([vid for key, _ in rows for vid in key[:2]])
        table = self.stored(table)
        for key, values in rows:
            self.put(table, key, table.row(dict(zip(names, values, strict=True))))

    def upsert(self, tag, vid, values):
        table = self.known("TAG", tag, semantic_error(f"No schema found for `{tag}'"))
        self.space.check_vids([vid])
        old = self.space.rows[table.number].get((vid,), {})
        self.put(table, (vid,), self.stored(table).row(values, old))

    def put(self, table, key, row):
        self.space.rows[table.number][key] = row
        if table.name in self.space.indexes:
            self.space.indexes[table.name][1].add(key[0])

    def delete(self, tag, vids):
        self.space.check_vids(vids)
        for table in [self.known("TAG", tag)] if tag else self.space.tables().values():
            for vid in vids:
                self.space.rows[table.number].pop((vid,), None)

    def projection(self, table, yielded, functions):
        """The aliases, and for each the property's name or the term that stands for it."""
        if not yielded:
            raise semantic_error("Missing yield clause.")
        names = []
        for term, _ in yielded:
            if term[0] == "property":
                if term[1] != table.name or term[2] not in table.columns:
                    raise semantic_error(f"`{term[1]}.{term[2]}', not found the property.")
                if term[2] not in self.stored(table).columns:
                    raise storage_error(f"{table.kind.title()} prop not found.")
            elif term not in functions:
                raise semantic_error(f"illegal yield clauses `{term[0]}'")
            names.append(term[2] if term[0] == "property" else term)
        return [alias for _, alias in yielded], names

    def fetch(self, tag, vids, yielded):
        table, has_tag = self.known("TAG", tag), ("has tag", tag)
        aliases, names = self.projection(table, yielded, [(ID,), has_tag])
        self.space.check_vids(vids)
        read, stored, existing = (
            table.reader(names),
            self.space.rows[table.number],
            self.space.vids(),
        )
        lacking = {**dict.fromkeys(table.columns, EMPTY), has_tag: encode(False)}
        having = {has_tag: encode(True)}
        rows = [
            read(stored[vid,], {(ID,): encode(vid), **having})
            if (vid,) in stored
            else read(lacking, {(ID,): encode(vid)})
            for vid in vids
            if vid in existing
        ]
        return self.shuffled(aliases, rows)

    def go(self, edge, vids, yielded):
        error = semantic_error(f"{edge} not found in space [{self.space.name}].")
        table, functions = self.known("EDGE", edge, error), [(name,) for name in EDGE_KEY]
        aliases, names = self.projection(table, yielded, functions)
        self.space.check_vids(vids)
        read, starts = table.reader(names), set(vids)
        rows = [
            read(row, dict(zip(functions, map(encode, key), strict=True)))
            for key, row in self.space.rows[table.number].items()
            if key[0] in starts
        ]
        return self.shuffled(aliases, rows)

    def match(self, tag, limit):
        vids = self.space.vids()
        if tag is not None:
            table = self.known("TAG", tag, semantic_error(f"`{tag}': Unknown tag"))
            vids = {vid for (vid,) in self.space.rows[table.number]}
        if tag in self.space.indexes:
            vids &= self.space.indexes[tag][1]
        elif limit is None and self.cluster.limits.match_needs_limit:
            raise Refusal(
                "Scan vertices or edges need to specify a limit number, "
                "or limit number can not push down."
            )
        return self.shuffled(["id(v)"], [encode(vid) for vid in sorted(vids)[:limit]])
