"""Loads a JSON Schema and all that it refers to from the suite's files, never from the network."""

from copy import deepcopy
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from jsonschema import Draft202012Validator, FormatChecker, SchemaError, validators
from jsonschema.exceptions import best_match
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import specification_with

from agentci_core.redaction import excerpt, redact
from agentci_core.scoring.checks.base import Files, never_fails, quote
from agentci_core.scoring.checks.schema_keywords import is_linear, timed_validator
from agentci_core.support.errors import InputError, InvalidValueError
from agentci_core.support.patterns import compile_pattern

# Named one by one, so that a result does not depend on which optional packages are installed.
_FORMATS = FormatChecker(["date", "date-time", "email", "ipv4", "ipv6", "uuid"])
_PATTERNS = FormatChecker(())
_PATTERNS.checks("regex", raises=ValueError)(lambda value: not isinstance(value, str) or bool(compile_pattern(value)))


class Schema:
    """A schema that is ready to validate answers. The constructor raises ValueError if it cannot be used."""

    def __init__(self, inline: Any, file: str | None, files: Files) -> None:
        self._files = files
        path = files.find(file) if file else files.root / "inline"
        root = files.read_data(path) if file else inline
        if not isinstance(root, dict):
            raise InvalidValueError(
                "check's schema is not a mapping.", fix="Write it like {type: object, required: [id]}."
            )
        if not isinstance(root.get("$schema", ""), str):
            raise InvalidValueError("check's `$schema` is not text.", fix="Name a draft's address, or remove it.")
        self._draft: Any = validators.validator_for(root, Draft202012Validator)
        self._specification = specification_with(self._draft.META_SCHEMA["$schema"])
        self.documents: list[Any] = []
        self._resources: dict[str, Resource[Any]] = {}
        self._subschemas: dict[int, dict[str, Any]] = {}
        uri = path.as_uri()
        resource = self._add(uri, root)
        registry: Registry[Any] = Registry(retrieve=self._retrieve).with_resource(uri, resource)  # type: ignore[call-arg]
        resolver = registry.resolver(uri)
        self._resolve_references(resource, resolver)
        self._refuse_untimed_patterns()
        if not self._constrains(resource.contents, resolver.in_subresource(resource), ()):
            raise never_fails("check's schema allows any JSON", "Give it a `type`, `required` or another keyword.")
        offline = Registry().with_resources(self._resources.items()).crawl()
        self._validator = timed_validator(self._draft)({"$ref": uri}, registry=offline, format_checker=_FORMATS)

    def violation(self, value: Any) -> str | None:
        """Says where and how `value` breaks the schema, or gives None if it is valid."""
        if (error := best_match(self._validator.iter_errors(value))) is None:
            return None
        message = redact(error.message.replace(repr(error.instance), quote(error.instance), 1))
        return f"at {excerpt(error.json_path)}: {excerpt(message, 300)}"

    def _add(self, uri: str, document: Any) -> Resource[Any]:
        try:
            self._draft.check_schema(document, format_checker=_PATTERNS)
        except SchemaError as error:
            why = f"check's schema is invalid at {error.json_path}: {excerpt(error.message)}."
            raise InvalidValueError(why, fix="Correct the schema.") from None
        self.documents.append(document)
        copy = deepcopy(document)
        if isinstance(copy, dict):
            copy.pop("$schema", None)  # every file is read under the root's draft
        return self._resources.setdefault(uri, self._specification.create_resource(copy))

    def _retrieve(self, uri: str) -> Resource[Any]:
        if not uri.startswith("file:///"):
            fix = "Save that schema in the repository, and refer to it by a relative path."
            raise InvalidValueError(f"check's schema refers to {excerpt(uri)}, and no schema is ever fetched.", fix=fix)
        path = Path(unquote(urlsplit(uri).path))
        return self._resources.get(uri) or self._add(uri, self._files.read_data(self._files.find(str(path))))

    def _resolve_references(self, resource: Resource[Any], resolver: Any) -> None:
        """Visits every subschema and follows every `$ref`, so that a broken one is reported when the suite loads."""
        if id(resource.contents) in self._subschemas or not isinstance(resource.contents, dict):
            return
        self._subschemas[id(resource.contents)] = resource.contents
        resource.contents.pop("$schema", None)  # on meeting it, jsonschema would go back to its own untimed keywords
        resolver = resolver.in_subresource(resource)
        if reference := resource.contents.get("$ref"):
            target = _look_up(reference, resolver)
            self._resolve_references(self._specification.create_resource(target.contents), target.resolver)
        for part in resource.subresources():
            self._resolve_references(part, resolver)

    def _refuse_untimed_patterns(self) -> None:
        subschemas = self._subschemas.values()
        if any("unevaluatedProperties" in schema for schema in subschemas):
            for pattern in (pattern for schema in subschemas for pattern in schema.get("patternProperties", ())):
                if not is_linear(pattern):
                    why = f"check's schema has `unevaluatedProperties`, so /{excerpt(pattern)}/ cannot be time-limited."
                    fix = (
                        "Use `additionalProperties`, or a pattern that starts with ^ and has one repeat, like ^x-\\w+$."
                    )
                    raise InvalidValueError(why, fix=fix)

    def _constrains(self, schema: Any, resolver: Any, trail: tuple[int, ...]) -> bool:
        """Tells whether the schema can reject any value."""
        if not isinstance(schema, dict) or id(schema) in trail:
            return schema is False
        if reference := schema.get("$ref"):
            target = _look_up(reference, resolver)
            if self._constrains(target.contents, target.resolver, (*trail, id(schema))):
                return True
        keywords = schema.keys() & self._draft.VALIDATORS.keys() - {"$ref"}
        return any(key in ("const", "not") or schema[key] not in ({}, []) for key in keywords)


def _look_up(reference: str, resolver: Any) -> Any:
    try:
        return resolver.lookup(reference)
    except Unresolvable as error:
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        if isinstance(cause, InputError | InvalidValueError):
            raise cause from None
        why = f"check's schema refers to {excerpt(reference)}, which does not exist."
        raise InvalidValueError(why, fix="Correct the `$ref`.") from None
