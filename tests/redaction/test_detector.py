"""What counts as a secret or as personal data, and how it is masked."""

import html
import json
import time
from base64 import b64encode, urlsafe_b64encode
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from agentci_core.gate.samples import signature
from agentci_core.redaction import MASK, declare_secret, excerpt, redact, redact_for_sharing
from agentci_core.redaction.fields import find_sensitive
from agentci_core.redaction.known import declare_variables
from agentci_core.redaction.prose import find_in_prose
from agentci_core.redaction.shapes import find_personal_data
from agentci_core.redaction.stored import redact_stored

RANDOM = "q7x2Lm90Zt4vB81k"
AWKWARD = "q7x2/Lm 9&0'Z\"t\\4+vé?B81k>~"
CARD = "4242 4242 4242 4242"


def table(*rows):
    """Numbers the cases, since pytest puts a test's name in the environment, where its secrets would be known."""
    return [pytest.param(*(row if isinstance(row, tuple) else [row]), id=str(at)) for at, row in enumerate(rows)]


def base64(text):
    return b64encode(text.encode()).decode()


@pytest.mark.parametrize(
    ("name", "value", "secret"),
    table(
        ("MAPS_KEY", RANDOM, RANDOM),
        ("DB_PASSWORD_PROD", "correct-horse-battery", "correct-horse-battery"),
        ("OPENWEATHER_APPID", RANDOM, RANDOM),
        ("RPC_URL", f"https://eth.example/v2/{RANDOM}", RANDOM),
        ("FEED", f"https://feed.example/v2?lang=en&u={RANDOM}", RANDOM),
        ("PGPASSWORD", "83920174", "83920174"),
        ("DATABASE_URL", f"postgres://app:{RANDOM}@db/shop", RANDOM),
        ("DATABASE_URL", "postgres://app:p%40ss%2Fw0rd@db/shop", "p@ss/w0rd"),
        ("BROKER", "amqp://app:un/escaped@9@mq:5672/", "un/escaped@9"),
        ("SENTRY_DSN", f"https://{RANDOM}@errors.example/1", RANDOM),
        ("MAPS_URL", f"https://maps.example/v1?lang=en&apikey={RANDOM}", RANDOM),
        ("ALERT_WEBHOOK_URL", f"https://chat.example/hooks/{RANDOM}", RANDOM),
        ("SQL", "Server=db;User Id=app;Password=Blue-Heron-74;Encrypt=true", "Blue-Heron-74"),
        ("PG", "host=db password=Blue-Heron-74 user=app", "Blue-Heron-74"),
        ("OTEL_EXPORTER_OTLP_HEADERS", f"team=a,Authorization=Bearer%20{RANDOM}", RANDOM),
        ("SETTINGS", json.dumps({"shop": [{"clientSecret": "Blue-Heron-74"}]}), "Blue-Heron-74"),
        ("API_KEYS", json.dumps({"maps": RANDOM}), RANDOM),
        ("API_KEYS", f"another-one-1,{RANDOM}", RANDOM),
        ("CREDENTIALS_B64", base64(json.dumps({"password": "Blue-Heron-74"})), "Blue-Heron-74"),
        ("SHOP_AUTHORIZATION", "Bearer blue-heron-74", "blue-heron-74"),
        ("SHOP_AUTH", f"Basic {base64(f'app:{RANDOM}')}", RANDOM),
        ("SIGNING_KEY", f"-----BEGIN KEY-----\n{RANDOM}\nsecondLine99x\n-----END KEY-----", RANDOM),
    ),
)
def test_a_secret_is_known_wherever_it_stands_in_a_variable(name, value, secret):
    assert secret in redact(f"It is {secret}.")

    declare_variables({name: value})

    assert redact(f"It is {secret}.") == f"It is {MASK}."


@pytest.mark.parametrize(
    ("name", "value", "part"),
    table(
        ("POSTGRES_PASSWORD", "password", ...),
        ("PARTITION_KEY", "customer", ...),
        ("SORT_KEY", "created_at", ...),
        ("S3_KEY", "reports/2024/q1.csv", ...),
        ("CACHE_KEY", "userProfile-v2", ...),
        ("OPENAI_API_KEY", "your-api-key-here", ...),
        ("OPENAI_API_KEY", "not-needed", ...),
        ("API_KEY_HEADER", "x-api-key", ...),
        ("PASSWORD_RESET_URL", "https://shop.example/reset-password", ...),
        ("TOKEN_MODEL", "gpt-4o-mini", ...),
        ("MAX_TOKENS", "10000000", ...),
        ("JUDGE_MAX_TOKENS", "10000000", ...),
        ("LLM", "meta-llama/Llama-3.1-70B-Instruct", ...),
        ("ASSISTANT_ID", f"asst_{RANDOM}", ...),
        ("BASE", "0a1b" * 10, ...),
        ("TOKEN_LIMIT", "10000000", ...),
        ("AUTH_URL", "https://login.example.com/authorize", ...),
        ("GOOGLE_APPLICATION_CREDENTIALS", "/etc/shop/account.json", ...),
        ("PASSWORD_RESET_SUBJECT", "Reset your password", ...),
        ("CI_COMMIT_MESSAGE", "Fix token: refresh on expiry", "refresh on expiry"),
        ("DATABASE_URL", "postgres://postgres:postgres@localhost/customer", "postgres on localhost"),
        ("CREDENTIALS", json.dumps({"type": "service_account", "private_key": RANDOM}), "service_account"),
    ),
)
def test_an_ordinary_value_is_not_masked(name, value, part):
    declare_variables({name: value})
    text = f"Look at {value if part is ... else part} again."

    assert redact(text) == text


def test_a_password_that_is_a_word_is_masked_only_where_it_is_called_one():
    declare_variables({"DB_PASSWORD": "sunshine"})

    masked = redact("Enjoy the sunshine. The password is sunshine, as in mysql://app:sunshine@db.")

    assert masked == f"Enjoy the sunshine. The password is {MASK}, as in mysql://app:{MASK}@db."


ENCODINGS = {
    "url": lambda text: quote(text, safe=""),
    "path": quote,
    "form": quote_plus,
    "url twice": lambda text: quote(quote(text, safe=""), safe=""),
    "json": lambda text: json.dumps(text)[1:-1],
    "json twice": lambda text: json.dumps(json.dumps(text)[1:-1])[1:-1],
    "php": lambda text: json.dumps(text)[1:-1].replace("/", "\\/"),
    "repr": lambda text: repr(text)[1:-1],
    "bytes": lambda text: repr(text.encode())[2:-1],
    "html": html.escape,
    "base64": base64,
    "base64url": lambda text: urlsafe_b64encode(text.encode()).decode().rstrip("="),
}


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_secret_is_masked_however_it_was_encoded(encoding):
    declare_secret(AWKWARD)

    assert redact(f"Sent {ENCODINGS[encoding](AWKWARD)} again") == f"Sent {MASK} again"


@pytest.mark.parametrize("user", ["a", "ab", "abc"])
def test_a_secret_is_masked_at_any_place_inside_base64(user):
    declare_secret(RANDOM)
    encoded = base64(f"{user}:{RANDOM}:and more")

    before, mask, after = redact(encoded).partition(MASK)

    assert mask and len(before) * 3 // 4 <= len(user) + 1 and len(after) * 3 // 4 <= len(":and more") + 2


@pytest.mark.parametrize(
    ("around", "secret"),
    table(
        *(("Use {}.", prefix + RANDOM * 2) for prefix in ("sk-ant-api03-", "sk-proj-", "ghp_", "AIza", "xai-", "hf_")),
        ("Use {}.", "AKIA" + "QWERTYUI" * 2),
        ("Use {}.", f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}"),
        ("{} and on", f"-----BEGIN RSA PRIVATE KEY-----\nProc-Type: 4\n{RANDOM}\n-----END RSA PRIVATE KEY-----"),
        ("404 for url 'https://maps.example/?q=a&key={}'", RANDOM),
        ("https://api.telegram.org/bot{}/send", "123456789:AA" + (RANDOM * 3)[:33]),
        ("https://hooks.slack.com/services/T01/B02/{}", RANDOM * 2),
        ("redis://:{}@cache:6379", "p@ss-w0rd"),
        ("{{'Authorization': 'Bearer {}'}}", RANDOM),
        ("Authorization: Basic {}", base64("app:sunshine")),
        ('{{\\"api_key\\": \\"{}\\"}}', RANDOM),
    ),
)
def test_a_key_that_no_variable_holds_is_masked_by_its_shape(around, secret):
    assert redact(around.format(secret)) == around.format(MASK)


@pytest.mark.parametrize(
    "text",
    table(
        "Call hf_hub_download_with_retry from sk-learn-compatible-models, with the risk-2024-assessment-report.",
        "The Basic plan-2024-annual has Bearer authentication-required.",
        "The token: 0x1f9840a85d5aF5bf1D1762F925BDADdC4201F984 is listed at http://localhost:8000?by=ann@x.org.",
        "The key is AKIAIOSFODNN7EXAMPLE, as in postgres://user:password@localhost, or ?key=YOUR_API_KEY_GOES_HERE.",
        f"Write to ann@example.com about commit {'0a1b' * 10}, card {CARD} and coupon: password=hunter22.",
    ),
)
def test_what_is_no_true_secret_reaches_a_judge(text):
    assert redact(text) == text


@pytest.mark.parametrize(
    ("around", "value"),
    table(
        ("Mail {}.", "ann@example.com"),
        ("Mail {}.", r"ann\_roe\@example\.com"),
        ("GET /users?mail={}", "ann%40example.com"),
        ('{{"to": "{}"}}', "ann\\u0040example.com"),
        ('{{"to": "SSN\\n{}"}}', "987-65-4321"),
        ("Call {}", "+44 7700 900461"),
        ("Paid with {}", CARD),
        ("To {} EUR 50", "BE68 5390 0754 7034"),
        ("password: {}", "hunter22"),
        ("Call {}.", "202\u2011555\u20110143"),
        ("SSN {}", "987\u201165\u20114321"),
        ("Paid with {}", CARD.replace(" ", "\xa0")),
        ('{{"card": "{}"}}', CARD.replace(" ", "\\u202f")),
        ("To {} EUR 50", "BE68\xa05390\xa00754\xa07034"),
        ("卡号是{}。", "4111111111111111"),
        ("卡号是{}。", "４１１１" + "１" * 12),
        ("电话是{}请联系", "+8613812345678"),
        ("{}입니다", "4111-1111-1111-1111"),
        ("メールは{}です", "ann@example.com"),
    ),
)
def test_what_is_shared_has_no_personal_data(around, value):
    assert redact_for_sharing(around.format(value)) == around.format(MASK)


@pytest.mark.parametrize(
    "text",
    table(
        "Reset your password: https://shop.example/reset",
        'api_key = os.environ["OPENAI_API_KEY"]',
        "apiKey = process.env.OPENAI_API_KEY",
        "password = getpass.getpass()",
        'password = input("Password? ")',
        "Token: ERC-20",
        "Clone git@github.com:acme/shop.git and open logo@2x.png.",
    ),
)
def test_links_code_and_file_names_are_no_leak(text):
    assert redact_for_sharing(text) == text


PIECES = ["ann@example.com", CARD, "987-65-4321", "+44 7700 900461", "(202) 555-0143", "token=", RANDOM, *' -."\n\\a1']


@settings(deadline=None, max_examples=200)
@example("+44 7700 900461" * 20)
@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_masking_leaves_nothing_for_no_pii_and_changes_nothing_the_second_time(text):
    masked = redact_for_sharing(text)

    assert (find_personal_data(masked), redact_for_sharing(masked)) == ([], masked)


@pytest.mark.parametrize("value", table(CARD, "ann.roe@example.com"))
def test_a_cut_never_leaves_half_a_value(value):
    for limit in range(7, 6 + len(value) + 1):
        assert excerpt(f"It is {value} for sure", limit) == "It is …"


def test_a_crash_has_the_same_signature_once_it_is_masked():
    error = "The command exited with code 1\nLookupError: no customer ann@example.com"

    assert signature(error) == signature(redact_for_sharing(error)) != signature(error.replace("customer", "order"))


def test_stored_json_keeps_its_layout_and_its_identifiers():
    def document(mail, number, password):
        call = {"name": "mail", "arguments": {"name": mail, mail: [number, 12345], "password": password}}
        pool = {"fingerprint": "4242424242424242", "measures": {'contains "a@b.org"': [1]}, "answer": mail}
        run = {"scenarios": [{"scenario_id": "a@b.org", "tool_calls": [call], "a_later_field": [mail]}]}
        return json.dumps(run | {"baseline": {"scenarios": {"name": pool, "result": pool}}}, indent=1).encode()

    assert redact_stored(document("ann@example.com", 4242424242424242, "sunshine")) == document(MASK, MASK, MASK)


@pytest.mark.heavy
@pytest.mark.parametrize(
    "piece",
    table(
        *("a", "1", "1 ", "\\", "@a.", "a@", "a-", "://a:", "sk-", "eyJ", "token=", "password is ", "Bearer a"),
        *("-----BEGIN PRIVATE KEY-----", "AB12 ", "+1 ", "born ", "1 Elm Street, Ab ", "Mr Ab ", "q7x2\\", "*"),
        *("a='", "a=(", "('", ', "', "号1", "Name: A\n"),
    ),
)
def test_time_grows_linearly(piece):
    declare_secret(AWKWARD)

    def seconds(size):
        text = "pass key @ :// 1 q7x2 B81k " + piece * (size // len(piece))
        started = time.process_time()
        redact_for_sharing(text)
        find_in_prose(text)
        list(find_sensitive(f"pin='1234' {text}"))
        return time.process_time() - started

    assert seconds(200_000) < 50 * max(seconds(20_000), 0.01)
