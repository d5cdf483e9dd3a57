"""A language model, from an empty canvas to its attention."""

from playwright.sync_api import expect

from tests.browser.editing import BLANK, Hands

BLOCKS = ("Embedding", "Positions", "TransformerBlock", "LayerNorm")
INKED = """canvas => {
    const {data} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return data.filter((alpha, at) => at % 4 == 3 && alpha > 99 && data[at - 1] > data[at - 3] + 99)
        .length;
}"""


def test_a_transformer_is_built_trained_and_prompted(lab):
    with lab.open([BLANK]) as notebook:
        notebook.run_all()
        hands = Hands(notebook)
        hands.pick("Data", "addition")
        hands.pick("Layers", "Input")
        for block in BLOCKS:
            hands.pick("Modules", block)
        hands.pick("Layers", "Softmax")
        hands.train(2)
        expect(hands.lab.locator(".nblab-lab-scores")).to_contain_text("Validation loss")
        hands.lab.get_by_role("button", name="Edit net").click()

        first, second = (hands.lab.get_by_role("textbox", name="Prompt").nth(n) for n in (0, 1))
        first.fill("")
        first.press_sequentially("57+68=")
        expect(second).to_have_value("57+68=")
        likeliest = hands.lab.locator(".nblab-next-tokens button").first
        token, share = notebook.evaluate(
            "[(t, float(p)) for t, p in "
            "lab.experiment.predict(['57+68='], probabilities=True).iloc[0].nlargest(1).items()][0]"
        )
        expect(likeliest.locator("span")).to_have_text(token)
        assert abs(float(likeliest.locator("b").inner_text()[:-1]) - 100 * share) < 0.11

        attention = hands.lab.locator(".nblab-attention")
        expect(attention.locator(".nblab-looks > div > span")).to_have_text(list("57+68="))
        canvas = attention.locator("canvas")
        notebook.page.wait_for_function(f"c => ({INKED})(c) > 1000", arg=canvas.element_handle())
        attention.get_by_role("img").press("ArrowRight")
        for _ in range(5):
            notebook.page.keyboard.press("ArrowUp")
        expect(attention).to_contain_text("Head 2: 5 looks most at 5 (100%)")

        likeliest.click()
        expect(first).to_have_value(f"57+68={token}")
        second.fill("<b>")
        expect(hands.lab.locator(".nblab-note:visible").first).to_contain_text("'<', 'b', '>', ")
