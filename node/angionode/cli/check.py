"""`angionode check`: would a node start with these settings, and would its results arrive?"""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from angionode.errors import AngionodeError, SetupError
from angionode.jobs.database import open_database
from angionode.jobs.delivery import echo
from angionode.results.pipeline import Pipeline
from angionode.runtime.audit import describe, recorded_inputs
from angionode.settings import Settings
from angionode.store.routing import Router
from angionode.store.spool import Spool


def _data_folder(settings: Settings) -> str:
    root = Spool(settings.data_dir).root
    nearest = next(path for path in (root, *root.parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        raise SetupError(f"{nearest} is not a folder that this user can write")
    if (free := Spool(nearest).free_mb()) < settings.min_free_mb:
        raise SetupError(f"{free:,.0f} MB is free at {root}, which is under min_free_mb")
    return f"{root}, with {free:,.0f} MB free"


def _certificates(settings: Settings) -> str:
    settings.read_certificates()
    if not settings.tls.server_context():
        return "the node's ports are not encrypted"
    return f"the node's ports speak TLS{', and senders must show a certificate' if settings.tls.client_ca else ''}"


def _database(settings: Settings) -> str:
    spool = Spool(settings.data_dir)
    if settings.database or (spool.root / "jobs.sqlite").exists():
        open_database(settings, spool, stamp=False)
    return "PostgreSQL" if settings.database else "SQLite, in the data folder"


def _plugins(settings: Settings, models: dict[str, str]) -> str:
    pipeline = Pipeline(settings.plugins, settings.options, settings.device)
    with recorded_inputs() as seen:
        pipeline.warm_up()
    for network, inputs in seen.items():
        models[network.model.name if isinstance(network.model, Path) else "in memory"] = describe(network, inputs)
    return ", ".join(f"{plugin.name} {plugin.version}" for plugin in pipeline.info)


def _outcome(check: Callable[[], str]) -> tuple[bool, str]:
    try:
        return True, check()
    except (AngionodeError, OSError) as error:
        return False, str(error)


def run_checks(settings: Settings) -> Iterator[tuple[str, bool, str]]:
    """What was checked, whether it is in order, and what was found. Nothing is stored or changed."""
    models: dict[str, str] = {}
    checks = {
        "data folder": partial(_data_folder, settings),
        "job database": partial(_database, settings),
        "TLS": partial(_certificates, settings),
        "plugins": partial(_plugins, settings, models),
    }
    for route in Router(settings).fixed():
        named = route.address if route.name == route.address else f"{route.name} ({route.address})"
        checks[f"destination {named}"] = partial(echo, route, settings)
    with ThreadPoolExecutor(len(checks)) as pool:
        for name, outcome in zip(checks, pool.map(_outcome, checks.values()), strict=True):
            yield name, *outcome
            if name == "plugins":
                yield from ((f"model {file}", True, found) for file, found in models.items())
    for name, destination in settings.destinations.items():
        if destination.reply_port:
            yield f"destination {name}", True, "not echoed, since each run's sender gives the address"
