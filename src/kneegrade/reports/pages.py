"""Fill the HTML templates. Every value is escaped, so users' text stays text."""

from functools import cache

import jinja2

from kneegrade import __version__

DISCLAIMER = "Research software, not a medical device."


def render(template: str, **values: object) -> str:
    """Return a template from `templates`, filled in."""
    return _environment().get_template(template).render(**values)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("kneegrade.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(version=__version__, disclaimer=DISCLAIMER)
    return environment
