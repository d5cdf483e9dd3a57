import pytest

from nblab.ui.core import bundler


def test_each_module_comes_once_and_before_those_that_need_it(monkeypatch):
    files = {
        "a.js": 'import "./sub/b.js"; import { c } from "./c.js";',
        "sub/b.js": "export { c } from '../c.js';",
        "c.js": "export const c = 1;",
    }
    monkeypatch.setattr(bundler, "_read", files.__getitem__)
    bundle = bundler.bundle("a.js")
    assert bundle.count("const c = 1") == 1
    assert bundle.index('["c.js"') < bundle.index('["sub/b.js"') < bundle.index('["a.js"')
    files["c.js"] = 'import "./a.js";'
    with pytest.raises(ValueError, match="a.js -> sub/b.js -> c.js -> a.js"):
        bundler.bundle("a.js")
