"""A launchpad's settings as a pymongo client, and as words that are safe to print."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote

from pymongo import MongoClient
from pymongo.database import Database
from pymongo.errors import ConnectionFailure, OperationFailure

FIREWORKS_SOCKET_TIMEOUT_MS = 300_000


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
    return client[name]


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
