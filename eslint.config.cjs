// hack/lint runs ESLint with this. The modules are in the install folder, not in the checkout.
const js = require("@eslint/js");
const globals = require("globals");

const markup = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe"];

module.exports = [
  { ignores: ["bin/", "dist/"] },
  js.configs.recommended,
  {
    linterOptions: { reportUnusedDisableDirectives: "error" },
    rules: {
      eqeqeq: "error",
      "no-eval": "error",
      "no-restricted-properties": ["error", ...markup.map((property) => ({ property, message: "Text stays text." }))],
      "no-shadow": "error",
      "no-var": "error",
      "prefer-const": "error",
    },
  },
  { files: ["internal/**/page/**"], languageOptions: { globals: globals.browser } },
];
