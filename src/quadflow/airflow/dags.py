"""A project's specs as DAGs."""

import gc
import re
from pathlib import Path

from airflow.sdk import DAG, get_parsing_context

from quadflow.airflow.renderer import render, render_broken
from quadflow.core.settings import Settings
from quadflow.errors import Problem, SpecError
from quadflow.runtime.registry import open_specs
from quadflow.specs.folder import SpecFolder


def dags_for(dag_file: str) -> dict[str, DAG]:
    """DAGs for a DAG file's globals. The project is `QUADFLOW_PROJECT`, or else the folder above the file's own."""
    # Everything made here lives on, and collections over Airflow's large heap would take a fifth of the parse.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        return _dags(dag_file)
    finally:
        if was_collecting:
            gc.enable()


def _dags(dag_file: str) -> dict[str, DAG]:
    settings = Settings.from_environment(Path(dag_file).absolute().parent.parent, local=False)
    project = open_specs(settings.project, settings.environment)
    names = {settings.dag_prefix + re.sub(r"[^\w.-]|\.\.", "_", name)[:200]: name for name in project.names}
    # Every task parses this file again, and needs only its own DAG.
    if (wanted := get_parsing_context().dag_id) in names:
        dags = [_dag(wanted, names[wanted], project, settings)]
    else:
        from quadflow.airflow.edits import render_edits

        dags = [render_edits(settings)]
        if wanted != dags[0].dag_id:
            dags += [_dag(dag_id, name, project, settings) for dag_id, name in names.items()]
    return {f"dag:{dag.dag_id}": dag for dag in dags}


def _dag(dag_id: str, name: str, project: SpecFolder, settings: Settings) -> DAG:
    try:
        dag = render(project.outline(name), settings)
        dag.validate()  # type: ignore[no-untyped-call]
    except SpecError as error:
        return render_broken(dag_id, error)
    except Exception as error:  # Whatever Airflow objects to in one spec must not take the others down.
        return render_broken(dag_id, SpecError([Problem(project.files[name][0], None, "", str(error))]))
    return dag
