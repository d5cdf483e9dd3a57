import pytest

from nblab.ui.explorer import Explorer


class Driven(Explorer):
    """An explorer that a test works as the page would, by sending it messages."""

    def send_gesture(self, gesture, piece=None, **values):
        message = {"id": 1, "gesture": gesture, "values": values}
        self.widget._handle_custom_msg(message, [] if piece is None else [memoryview(piece)])
        return self.message.value

    def do(self, gesture, **values):
        assert self.send_gesture(gesture, **values) == ""

    def upload(self, name, content):
        return self.send_gesture("upload", content, name=name, size=len(content), start=0)

    def card(self, name):
        return next(card for card in self.widget.cards["columns"] if card["name"] == name)

    def give(self, name, role, **values):
        self.do("set_role", column=self.card(name)["position"], role=role, **values)


@pytest.fixture
def explore(tmp_path, monkeypatch):
    """Makes explorers in an empty working folder."""
    monkeypatch.chdir(tmp_path)
    return Driven
