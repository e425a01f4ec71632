"""What `ingest` and `record` replace in records that were written as text."""

import pytest

from agentci_core.authoring.pseudonyms import Pseudonyms


def replaced(data):
    return Pseudonyms(data).apply(data)


@pytest.mark.parametrize(
    ("text", "gone", "kept"),
    [
        (
            "{'first_name': 'Oluwaseun', 'password': 'sunshine', 'phone': '07700900123', 'item': {'name': 'Kettle'}}",
            ["Oluwaseun", "sunshine", "07700900123"],
            ["Kettle", "'password': '"],
        ),
        (
            "Customer(name=\"Ife O'Neil\", dob=datetime.date(1990, 5, 17), pin='4821', tier=<Tier.GOLD: 1>, n=4000)",
            ["Ife", "Neil", "1990", "4821"],
            ["GOLD", "4000"],
        ),
        ("Found last_name='Adeyemi' cvv=737 token=SecretStr('sunshine')", ["Adeyemi", "737", "sunshine"], ["Found"]),
        ("[{'address': {'line1': 'Rose Cottage', 'city': 'Leeds'}, 'mobile': ['0770090", ["Rose"], ["Leeds"]),
        ("Name: Oluwaseun Adeyemi\nPhone: 07700 900123\nSSN: 536228726", ["Adeyemi", "900123", "536228726"], []),
        ("Email: none\nCustomer: I want a refund\nAddress: see below", [], ["I want a refund", "see below"]),
        ("Call me on 07911 123456 or 4155552671", ["123456", "4155552671"], []),
        ("It runs firmware 2.14.10.3 at 93.184.216.34", ["93.184"], ["2.14.10.3"]),
        ("卡号是４１１１１１１１１１１１１１１１。BE68\xa05390\xa00754\xa07034", ["１１１１", "5390"], ["卡号是"]),
    ],
)
def test_a_value_is_replaced_by_the_key_that_stands_before_it(text, gone, kept):
    result = replaced(text)

    assert [value for value in (*gone, *kept) if value in result] == kept


def test_a_version_is_no_ip_address():
    assert replaced({"firmware": "2.14.10.3", "host": "93.184.216.34"}) == {
        "firmware": "2.14.10.3",
        "host": "192.0.2.1",
    }
