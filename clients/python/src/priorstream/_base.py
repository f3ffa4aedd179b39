"""What the verbs share: a session, and the model's columns."""

from priorstream._containers import is_frame
from priorstream._errors import NotFoundError
from priorstream._rows import Rows, Table
from priorstream._session import Session
from priorstream.v1 import service_pb2 as pb
from priorstream.v1.model_pb2 import ModelOptions


class Base:
    _session: Session

    async def list_models(self) -> dict[str, ModelOptions]:
        reply = await self._session.call(pb.Request(list_models=pb.ListModelsRequest()))
        return {model.name: model.options for model in reply.list_models.models}

    async def _table(self, model: str, rows: Rows) -> Table:
        if not (is_frame(rows.x) or is_frame(rows.losses)):
            return Table(rows)
        # Asked each time: another client may have made the model anew, with other columns.
        models = await self.list_models()
        if (options := models.get(model or "default")) is None:
            raise NotFoundError(f"there is no model {model!r}; call create_model first")
        experts, shared = list(options.loss.experts.names), list(options.shared.columns)
        return Table(rows, list(options.features), experts, shared=shared)
