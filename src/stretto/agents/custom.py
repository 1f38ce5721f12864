"""Any program: the prompt on standard input, the answer on standard output, and a non-zero exit for failure."""

from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, ValidationError

from stretto.agents.agent import MAX_ANSWER, Adapter, Outcome
from stretto.core.outcomes import Usage
from stretto.core.text import last_line
from stretto.workspace.processes import Process


class _Report(BaseModel):
    input_tokens: Annotated[int, Field(ge=0)] | None = None
    output_tokens: Annotated[int, Field(ge=0)] | None = None
    cost_usd: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None


class Custom(Adapter):
    @property
    def _usage_file(self) -> Path:
        return self.request.scratch / "usage.json"

    def argv(self) -> list[str]:
        return [self.agent.binary, *self.agent.flags]

    def environment(self) -> dict[str, str]:
        self._usage_file.unlink(missing_ok=True)
        return {"STRETTO_USAGE": str(self._usage_file), "STRETTO_MODEL": self.agent.model or ""}

    def feed(self, chunk: bytes) -> None:
        if line := last_line(self.log.write(chunk)[-2000:].decode(errors="replace")):
            self.activity[:] = [{"text": line}]  # the log has every line; the journal samples them

    async def converse(self, process: Process) -> Outcome | None:
        process.stdin.write(self.request.prompt.encode(errors="replace"))
        process.stdin.write_eof()
        return Outcome() if await process.wait() == 0 else None

    def partial_answer(self) -> str:
        return self.log.excerpt(MAX_ANSWER)

    def usage(self) -> Usage:
        try:
            with self._usage_file.open(encoding="utf-8-sig", errors="replace") as file:
                report = _Report.model_validate_json(file.read(65536))
        except FileNotFoundError:
            return Usage()
        except ValidationError as error:
            problem = error.errors()[0]
            where = " ".join(map(str, problem["loc"]))
            self.activity.append({"text": f"Its usage report was ignored: {where} {problem['msg']}"})
            return Usage()
        basis = "unknown" if report.cost_usd is None else self.access.basis
        return Usage(report.input_tokens or 0, report.output_tokens or 0, report.cost_usd, basis)
