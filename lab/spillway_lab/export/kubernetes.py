"""A kustomize directory that runs a variant's services and its database."""

import math
import re
from collections.abc import Mapping, Sequence

import yaml

from ..report.redaction import redacted
from ..scenario.fields import BadField, KeyPath, spell
from ..scenario.model import Variant
from ..scenario.services import Restart, Service
from ..server_rules import entry
from ..stack import BalancerOptions
from ..stack.balancer_model import balancer_model
from ..units import format_duration
from ..yaml_loader import Dumper
from .manifests import SECRET, Manifest, secret_variable, workload

PORT = 9000
POSTGRES = "spillway-postgres"
MAX_CONFIG_BYTES = 1 << 20  # The limit of a ConfigMap, and of the server.

_NOBODY = 65534
_POSTGRES_USER = 999  # As in the official image.

CREATE_SECRET = f"""\
kubectl create secret generic {SECRET} \\
  --from-literal=admin-token="$(openssl rand -hex 16)" \\
  --from-literal=database-password="$(openssl rand -hex 16)\""""


class Kustomization:
    """`files` maps each file's name to its text. `omissions` lists what was not carried over."""

    def __init__(self, variant: Variant, image: str, needs_database: bool) -> None:
        self.files: dict[str, str] = {}
        self.omissions = ["clients: `export k6` writes the load"]
        self._variant = variant
        self._image = image
        self._needs_database = needs_database
        self._names = _object_names(variant.services)
        self._resources: list[str] = []
        self._config_maps: list[Manifest] = []

        if variant.events:
            self.omissions.append("events: carry them out with kubectl and the admin routes")
        if variant.expectations:
            self.omissions.append("expect: nothing in the cluster checks them")
        for service in variant.services:
            self._add_service(service)
        if needs_database:
            self._add_postgres()
        self._add_index()

    def _omit(self, path: KeyPath, reason: str) -> None:
        self.omissions.append(f"{spell(path)}: {reason}")

    def _add_workload(self, name: str, manifests: Sequence[Manifest]) -> None:
        self.files[f"{name}.yaml"] = _as_yaml(*manifests)
        self._resources.append(f"{name}.yaml")

    def _add_config_map(self, name: str, file_name: str, text: str) -> Manifest:
        """Returns its volume. kustomize names it by its content, so an edit restarts the pods."""
        self.files[f"{name}.{file_name}"] = text
        self._config_maps.append({"name": name, "files": [f"{file_name}={name}.{file_name}"]})
        return {"configMap": {"name": name}}

    def _add_index(self) -> None:
        index = {
            "apiVersion": "kustomize.config.k8s.io/v1beta1",
            "kind": "Kustomization",
            "resources": self._resources,
            "configMapGenerator": self._config_maps,
        }
        header = (
            "Written by `spillway-lab export kubernetes`. The pods need this Secret:\n"
            f"{CREATE_SECRET}"
        )
        comment = "".join(f"# {line}\n" for line in header.splitlines())
        self.files["kustomization.yaml"] = comment + _as_yaml(index)

    def _add_service(self, service: Service) -> None:
        name = self._names[service.name]
        config = _as_yaml(self._config(service))
        if len(config.encode()) > MAX_CONFIG_BYTES:
            raise BadField((*service.path, "config"), "a ConfigMap holds at most 1 MiB")
        environment = [secret_variable("SPILLWAY_ADMIN_TOKEN", "admin-token")]
        if self._needs_database:
            environment += [
                {"name": "DATABASE_URL", "value": f"postgresql://spillway@{POSTGRES}/spillway"},
                secret_variable("PGPASSWORD", "database-password"),
            ]
        restart = service.restart or Restart(path="/livez")
        container: Manifest = {
            "name": "spillway",
            "image": self._image,
            "args": ["--config", "/etc/spillway/config.yml"],
            "env": environment,
            "livenessProbe": self._probe(
                (*service.path, "restart", "liveness"),
                restart.path, restart.period, restart.timeout, restart.failures,
            ),
            "readinessProbe": self._readiness_probe(service),
        }
        if service.cores:
            cpu = {"cpu": str(service.cores)}
            container["resources"] = {"requests": cpu, "limits": cpu}
        self._add_workload(name, workload(
            name, container, port=PORT, user=_NOBODY, replicas=service.nodes,
            grace=self._whole_seconds((*service.path, "restart", "grace"), restart.grace),
            volumes={"/etc/spillway": self._add_config_map(name, "config.yml", config)},
        ))
        if service.balancer:
            self._omit((*service.path, "balancer"),
                       "a Service spreads connections rather than requests, and retries nothing")
        if restart.startup:
            self._omit((*service.path, "restart", "startup"), "a pod listens as soon as it starts")
        if (restart.backoff, restart.max_backoff) != (Restart.backoff, Restart.max_backoff):
            self._omit((*service.path, "restart", "backoff"), "the kubelet sets this, not the pod")

    def _readiness_probe(self, service: Service) -> Manifest:
        """It takes the place of HAProxy's health check, and has the defaults of haproxy.cfg."""
        options = service.balancer.options if service.balancer else BalancerOptions()
        check = balancer_model("haproxy", options)["check"]
        return self._probe(
            (*service.path, "balancer", "healthCheck"),
            check["path"], check["interval"], check["timeout"], check["fall"],
        )

    def _probe(
        self, key: KeyPath, path: str, period: float, timeout: float, failures: int
    ) -> Manifest:
        return {
            "httpGet": {"path": path, "port": PORT},
            "periodSeconds": self._whole_seconds(key, period),
            "timeoutSeconds": self._whole_seconds(key, timeout),
            "failureThreshold": failures,
        }

    def _whole_seconds(self, key: KeyPath, seconds: float) -> int:
        whole = math.ceil(round(seconds, 9))
        if not math.isclose(whole, seconds):
            self._omit(key, f"Kubernetes takes whole seconds, so {format_duration(seconds)}"
                            f" became {whole}s")
        return whole

    def _config(self, service: Service) -> Mapping[str, object]:
        """The user's own URLs are left out: they may hold secrets, and mean nothing in a pod."""
        urls = {name: f"http://{host}:{PORT}" for name, host in self._names.items() if name}
        config = dict(service.wired_config(urls))
        for section, consequence in (
            ("pools", "the pool uses the exported PostgreSQL"),
            ("dependencies", "until you add one, the dependency is a stand-in"),
        ):
            section_key, resources = entry(config, section)
            if not isinstance(resources, dict):
                continue
            config[section_key] = cleaned = dict(resources)
            for name, settings in resources.items():
                url_key, url = entry(settings if isinstance(settings, dict) else {}, "url")
                if url is not None and url not in urls.values():
                    cleaned[name] = {key: each for key, each in settings.items() if key != url_key}
                    self._omit((*service.path, "config", section_key, name, url_key), consequence)
        return config

    def _add_postgres(self) -> None:
        database = self._variant.database
        data = "/var/lib/postgresql/data"
        volumes: dict[str, Manifest] = {
            path: {"emptyDir": {}} for path in (data, "/var/run/postgresql", "/tmp")
        }
        if redacted(database.setup) != database.setup:
            self._omit(("database", "setup"), "it holds a password, so run it yourself with psql")
        elif database.setup:
            volumes["/docker-entrypoint-initdb.d"] = self._add_config_map(
                POSTGRES, "setup.sql", database.setup
            )
        # PostgreSQL will not start if it reserves all of its connections, as it would of three.
        settings = [f"max_connections={database.max_connections}",
                    "superuser_reserved_connections=0"]
        container: Manifest = {
            "name": "postgres",
            "image": "postgres:15",
            "args": [word for setting in settings for word in ("-c", setting)],
            "env": [
                {"name": "POSTGRES_USER", "value": "spillway"},
                secret_variable("POSTGRES_PASSWORD", "database-password"),
                # initdb must own its directory, and root owns the volume.
                {"name": "PGDATA", "value": f"{data}/cluster"},
            ],
            # The image first runs a temporary server, which does not listen on TCP.
            "readinessProbe": {"tcpSocket": {"port": 5432}, "periodSeconds": 2},
        }
        self._add_workload(POSTGRES, workload(
            POSTGRES, container, port=5432, user=_POSTGRES_USER, volumes=volumes
        ))


def _object_names(services: Sequence[Service]) -> dict[str, str]:
    """Maps each service to a DNS label. The prefix keeps it from replacing the real `payments`."""
    names: dict[str, str] = {}
    for service in services:
        name = re.sub(r"[^a-z0-9]+", "-", f"spillway-{service.name}".lower()).rstrip("-")
        if name == POSTGRES or name in names.values():
            raise BadField(service.path, f"its name in Kubernetes, {name}, is taken; rename it")
        names[service.name] = name
    return names


def _as_yaml(*documents: object) -> str:
    text: str = yaml.dump_all(documents, Dumper=Dumper, sort_keys=False, width=100)
    return text
