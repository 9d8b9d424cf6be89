"""Tuning prompt sections with GEPA, and comparing the result with the original on held-out documents."""

from dataclasses import dataclass

from docvqa.core.models import config_key
from docvqa.optimize.candidates import Candidates
from docvqa.optimize.folder import REFLECTIONS, SearchFolder, SearchHooks, check_folder
from docvqa.optimize.leaks import Leaks
from docvqa.optimize.outputs import Tuned, conclude
from docvqa.optimize.plan import Plan
from docvqa.optimize.reflector import Reflector
from docvqa.optimize.search import Search
from docvqa.optimize.sections import Section, find_sections
from docvqa.runner.runtime import Runtime, require_price
from docvqa.scoring import scorer
from docvqa.storage.cost import MeteredModel
from docvqa.storage.locks import Shard, claim


@dataclass(frozen=True)
class SearchReport:
    """What a search found and spent.

    `tuned` is None after a dry run, and when no candidate beat the original on validation.
    """

    sections: list[Section]
    tuned: Tuned | None = None
    episodes: int = 0
    cost: float = 0


async def run_search(plan: Plan, hooks: SearchHooks) -> SearchReport:
    config, role = plan.job.config, plan.options.reflector
    check_folder(config.run_path)
    samples = [*plan.train, *plan.validation, *plan.held_out]
    sections = await find_sections(config, plan.options.sections, samples)
    if config.dry_run:
        return SearchReport(sections)
    async with Runtime(config) as runtime:
        model = runtime.pool.connect(plan.reflector, config_key(role))
        if config.max_cost:
            require_price(model, plan.reflector, role)
        with claim(config.run_path, Shard()):
            leaks = Leaks([sample.item for sample in plan.train], scorer(config.data.scorer))
            redact = plan.job.redactor(runtime.pool.secrets())
            reflector = Reflector(
                model, runtime.services.prompts, leaks, config.run_path / REFLECTIONS, redact
            )
            folder = SearchFolder(plan, runtime, hooks)
            failures = reflector.last_failures()
            journal = folder.open_journal(sections, any_reflector=bool(failures))
            reflector.set_aside(failures)
            reflector.model = MeteredModel(model, role, folder.open_account(reflector.spent))
            candidates = Candidates(folder, {s.template: s for s in sections}, journal)
            best = await Search(candidates, reflector).best()
            tuned = await conclude(candidates, best) if candidates.changed(best) else None
            return SearchReport(sections, tuned, folder.episodes, folder.cost)
