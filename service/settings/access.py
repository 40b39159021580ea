"""Who may call the service."""

from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, SecretStr, model_validator
from pydantic_settings import NoDecode

SHORTEST_KEY = 16


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def usable_key(key: SecretStr) -> SecretStr:
    text = key.get_secret_value()
    if len(text) < SHORTEST_KEY or not all("!" <= character <= "~" for character in text):
        raise ValueError(
            f"A key needs at least {SHORTEST_KEY} ASCII characters and no spaces. "
            "`openssl rand -hex 24` makes one."
        )
    return key


def _split_commas(value: object) -> object:
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return value


Key = Annotated[SecretStr, AfterValidator(usable_key)]
Keys = Annotated[tuple[Key, ...], NoDecode, BeforeValidator(_split_commas)]
Names = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_split_commas)]


class AccessSettings(BaseModel, frozen=True, hide_input_in_errors=True):
    host: str = "127.0.0.1"
    predict_keys: Keys = ()
    train_keys: Keys = ()
    admin_keys: Keys = ()
    # Holds one admin key, made on first start. Used only where no keys and no opt-out are set.
    admin_key_file: Annotated[Path | None, BeforeValidator(lambda path: path or None)] = None
    allow_keyless: bool = False
    allowed_hosts: Names = ()  # host names that a keyless service answers to; "*" for any

    @property
    def has_listed_keys(self) -> bool:
        return bool(self.predict_keys or self.train_keys or self.admin_keys)

    @property
    def keyless(self) -> bool:
        return not self.has_listed_keys and (self.allow_keyless or self.admin_key_file is None)

    @model_validator(mode="after")
    def _refuse_open_network(self) -> Self:
        if self.keyless and not self.allow_keyless and not is_loopback(self.host):
            raise ValueError(
                f'On "{self.host}" other machines could read and delete every model. Set '
                "RIATA_ADMIN_KEYS, RIATA_TRAIN_KEYS or RIATA_PREDICT_KEYS, or, behind a gateway "
                "that checks callers itself, RIATA_ALLOW_KEYLESS=true."
            )
        return self
