"""Runs the dashboards' queries as Grafana would."""

import json
import re
import time
import urllib.parse

from local_cluster import CHART


def panels():
    for file in sorted((CHART / "dashboards").glob("*.json")):
        for panel in json.loads(file.read_text())["panels"]:
            yield f"{file.stem}: {panel['title']}", panel


def results(sandbox, target, job="", seconds=1200, team=".*"):
    """Each series' labels and last number, over a range that ends now."""
    query = re.sub(r'=~"\$(namespace|job|instance)"', '=~".*"', target["expr"]).replace("$team", team)
    for name, value in {
        "__rate_interval": "1m",
        "__range_s": str(seconds),
        "__range": f"{seconds}s",
        "namespace": "default",
        "training_job": job,
    }.items():
        query = query.replace(f"${name}", value)
    now = time.time()
    span = {} if target.get("instant") else {"start": now - seconds, "end": now, "step": 2}
    path = f"/api/v1/query{'_range' if span else ''}?" + urllib.parse.urlencode({"query": query, **span})
    found = []
    for series in json.loads(sandbox.fetch("prometheus", path))["data"]["result"]:
        numbers = [float(value) for _, value in series.get("values") or [series["value"]] if value != "NaN"]
        found += [(series["metric"], numbers[-1])] if numbers else []
    return found


def shown(sandbox, title, **choices):
    return results(sandbox, dict(panels())[title]["targets"][0], **choices)


def annotations(name):
    return json.loads((CHART / "dashboards" / f"{name}.json").read_text())["annotations"]["list"]
