"""Which `.env` files of a project are found."""

from agentci_core.redaction.env_search import env_files_below


def test_every_env_file_of_the_project_is_found_and_none_of_its_packages(tmp_path):
    own = [".env", ".secrets/prod.env", "config/.env", "services/bot/deploy/.env.local"]
    for name in [*own, "config/.env.example", "node_modules/x/.env", "py/pyvenv.cfg", "py/lib/.env"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "config/loop").symlink_to(tmp_path)

    assert sorted(env_files_below(tmp_path / "config", tmp_path)) == [tmp_path / name for name in own]
