import pytest

from rlrun.redaction import lacks_passwords, passwords_in, redacted, with_passwords, without_password


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("postgresql://me:p@ss@host/db", "postgresql://me:***@host/db"),
        ("mysql://me:a/b@host/db", "mysql://me:***@host/db"),
        ("ftp://me@corp.com:abc@host/x", "ftp://me@corp.com:***@host/x"),
        ("postgresql://me:12/b@host/db", "postgresql://me:***@host/db"),
        ("https://KEY:@host/x", "https://***:@host/x"),
        ("wss://TOKEN@host/x?pass=abc", "wss://***@host/x?pass=***"),
        ("me:abc@tcp(host:3306)/db", "me:***@tcp(host:3306)/db"),
        ("env.options.dbPassword=abc", "env.options.dbPassword=***"),
        ("redis://:1234@host", "redis://:***@host"),
        ("https://ghp_abc@host/repo", "https://***@host/repo"),
        ("https://${oc.env:USER}:abc@host", "https://${oc.env:USER}:***@host"),
        ("https://host/a?user=me&token=123&b=2", "https://host/a?user=me&token=***&b=2"),
        ("[ftp://a:b@x,ftp://c:d@y]", "[ftp://a:***@x,ftp://c:***@y]"),
        ("Server=x;Password=abc;Port=1", "Server=x;Password=***;Port=1"),
        ('env.options.db_password="a b"', 'env.options.db_password="***"'),
        ("callbacks=[{_target_:a.B,api_key:abc}]", "callbacks=[{_target_:a.B,api_key:***}]"),
        ("with {'password': 'abc', 'size': 2}", "with {'password': '***', 'size': 2}"),
    ],
)
def test_a_password_is_hidden_and_can_be_put_back(text, shown):
    assert without_password(text) == without_password(shown) == shown
    values = {"env": {"wrappers": [{"login": text}]}}
    assert lacks_passwords(public := redacted(values)) and not lacks_passwords(values)
    assert with_passwords(public, [passwords_in(values)]) == values


@pytest.mark.parametrize(
    "text",
    [
        "http://host:5000/people/@me",
        "ssh://git@host/repo",
        "sqlite:///C:/runs/me@work/mlflow.db",
        "https://me:${oc.env:PASSWORD}@host?token=${oc.env:TOKEN}",
        "env.options.password=${oc.env:PASSWORD}",
        "env.options.token=3 env.options.eos_token=end",
        "a row of *** stars",
    ],
)
def test_other_text_stays(text):
    assert without_password(text) == text and not lacks_passwords([text])
