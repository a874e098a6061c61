"""The metadata service. Only its leader answers."""

from nebula3.common.ttypes import ErrorCode, HostAddr
from nebula3.meta import MetaService, ttypes

from nebula_standin.values import TYPE_CODES


def _schema(table):
    columns = [
        ttypes.ColumnDef(c.name.encode(), ttypes.ColumnTypeDef(TYPE_CODES[c.kind], c.length or 0))
        for c in table.columns.values()
    ]
    return ttypes.Schema(columns, ttypes.SchemaProp())


class Metad(MetaService.Iface):
    def __init__(self, cluster, line, place):
        self.cluster, self.line, self.place = cluster, line, place

    def answer(self, request, response_type, content):
        cluster, fault = self.cluster, self.cluster.receive(request)
        if self.line.suffer(fault):
            return None
        with cluster.changed:
            if fault == "leader change":
                cluster.meta_leader = 1 - self.place
            leader = HostAddr(*cluster.advertised("metad")[cluster.meta_leader])
            if cluster.meta_leader != self.place:
                return response_type(ErrorCode.E_LEADER_CHANGED, leader)
            return response_type(ErrorCode.SUCCEEDED, leader, content())

    def versions(self, space_id, kind, item_type):
        """Every version of each table that has not been dropped."""
        space = self.cluster.space_numbered(space_id)
        living = {table.number for table in space.tables().values() if table.kind == kind}
        every = {table for _, tables in space.history for table in tables.values()}
        return [
            item_type(table.number, table.name.encode(), table.version, _schema(table))
            for table in every
            if table.number in living
        ]

    def listSpaces(self, req):
        def spaces():
            return [
                ttypes.IdName(ttypes.ID(space_id=space.number), name.encode())
                for name, space in self.cluster.spaces.items()
            ]

        return self.answer("listSpaces", ttypes.ListSpacesResp, spaces)

    def listTags(self, req):
        return self.answer(
            "listTags",
            ttypes.ListTagsResp,
            lambda: self.versions(req.space_id, "TAG", ttypes.TagItem),
        )

    def listEdges(self, req):
        return self.answer(
            "listEdges",
            ttypes.ListEdgesResp,
            lambda: self.versions(req.space_id, "EDGE", ttypes.EdgeItem),
        )

    def getPartsAlloc(self, req):
        hosts = [HostAddr(*host) for host in self.cluster.advertised("storaged")]
        parts = self.cluster.space_numbered(req.space_id).leaders
        return self.answer(
            "getPartsAlloc", ttypes.GetPartsAllocResp, lambda: dict.fromkeys(parts, hosts)
        )

    def listHosts(self, req):
        hosts = [
            ttypes.HostItem(HostAddr(*host), ttypes.HostStatus.ONLINE)
            for host in self.cluster.advertised("storaged")
        ]
        return self.answer("listHosts", ttypes.ListHostsResp, lambda: hosts)
