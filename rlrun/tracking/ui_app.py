"""MLflow's own server with one script added to its page, which `rlrun ui` starts as an `mlflow.app`."""

from pathlib import Path

from flask import Response, request
from mlflow.server import app as pages
from mlflow.server.fastapi_app import app

__all__ = ["app"]


@pages.after_request
def _with_script(response: Response) -> Response:
    if request.path == "/" and response.status_code == 200:
        script = Path(__file__).with_suffix(".js").read_bytes()
        response.direct_passthrough = False
        response.set_data(response.get_data().replace(b"<head>", b"<head><script>%s</script>" % script, 1))
    return response
