"""A launchpad's settings as a pymongo client, and as words that are safe to print."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote

from bson.codec_options import DEFAULT_CODEC_OPTIONS
from pymongo import MongoClient, ReadPreference
from pymongo.database import Database
from pymongo.errors import ConnectionFailure, OperationFailure
from pymongo.read_concern import ReadConcern

FIREWORKS_SOCKET_TIMEOUT_MS = 300_000
LEAST_VERSION = (5, 0)  # the first that stores keys with a dot or a $, as users' results may have
_NEEDED = "version {}.{} or later is needed".format(*LEAST_VERSION)


def open_database(settings: Mapping[str, Any]) -> Database[Any]:
    """The database that `LaunchPad.from_dict(settings)` would open."""
    name = settings.get("name") or "fireworks"
    options = dict(settings.get("mongoclient_kwargs", {}))
    if not settings.get("uri_mode"):
        options = {
            "port": settings.get("port"),
            "username": settings.get("username"),
            "password": settings.get("password"),
            "authSource": settings.get("authsource") or name,
            "socketTimeoutMS": FIREWORKS_SOCKET_TIMEOUT_MS,
        } | options
    client: MongoClient[Any] = MongoClient(settings["host"], **options)
    return made_plain(client[name])


def made_plain(db: Database[Any]) -> Database[Any]:
    """Whatever a launchpad prefers, a campaign must read what it wrote, with times as it did."""
    return db.with_options(
        codec_options=DEFAULT_CODEC_OPTIONS,
        read_preference=ReadPreference.PRIMARY,
        read_concern=ReadConcern(),
    )


def make_launchpad_plain(launchpad: Any) -> None:
    """FireWorks, too, reads back what it has just written."""
    launchpad.db = made_plain(launchpad.db)
    for name in ("fireworks", "launches", "offline_runs", "fw_id_assigner", "workflows"):
        setattr(launchpad, name, launchpad.db[name])


def why_too_old(db: Database[Any]) -> str | None:
    build = db.command("buildInfo")
    if tuple(build["versionArray"][:2]) < LEAST_VERSION:
        return f"the server is MongoDB {build['version']}; {_NEEDED}"
    return None


def describe(settings: Mapping[str, Any]) -> str:
    """Host and database, with no credentials and no options, which may hold some."""
    place = re.split(r"[/?]", settings["host"].rpartition("@")[2].split("://")[-1])[0]
    is_hosts = re.fullmatch(r"(([\w.%-]+|\[[\w:]+\])(:\d+)?,)+", place + ",", re.ASCII)
    if not is_hosts or _has_unescaped_password(settings["host"]):
        place = "a malformed address"
    elif settings.get("port") and not settings.get("uri_mode"):
        place += f":{settings['port']}"
    return f"database '{settings.get('name') or 'fireworks'}' at {unquote(place)}"


def explain(error: Exception, settings: Mapping[str, Any]) -> str:
    """Why connecting failed, without the password."""
    if "reports wire version" in str(error):  # pymongo itself refuses it
        return f"the server's MongoDB is too old; {_NEEDED}"
    if "acknowledged write_concern" in str(error):
        return "FireWorks must know that its writes arrive; remove w=0"
    if isinstance(error, OperationFailure):
        if error.code in (13, 18):
            return "the server refused the login; check username, password and authsource"
        return str((error.details or {}).get("errmsg", error.code))
    if isinstance(error, ConnectionFailure) and not _has_unescaped_password(settings["host"]):
        return re.split(r" \(configured timeouts|, Timeout: ", str(error))[0]
    if isinstance(error, OSError):
        return f"{error.strerror or 'cannot read a file'}; check the certificate and key files"
    if "@" in settings["host"] or "?" in settings["host"]:
        # pymongo quotes the part of a URI that it cannot parse, which may be the password.
        return (
            "the URI is not valid, or its host is unknown; in a user name or password, "
            "write @ : / ? % as %40 %3A %2F %3F %25"
        )
    options = settings.get("mongoclient_kwargs", {})
    message = str(error)
    for key, value in {**settings, **options}.items():
        if "password" in key.lower() and value:
            message = message.replace(str(value), "***")
    return message


def _has_unescaped_password(host: str) -> bool:
    return bool(re.search(r"[/?].*@", host.split("://", 1)[-1]))
