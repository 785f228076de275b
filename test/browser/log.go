package browser

// readLines scrolls through some of the log's lines. A tall viewer takes fewer steps.
const readLines = `(skip, most) => {
	const log = document.querySelector(".log"), lines = [];
	const count = Math.round(log.querySelector(".virtual").offsetHeight / 20), end = Math.min(count, skip + most);
	const scroll = top => { log.scrollTop = top; log.dispatchEvent(new Event("scroll")) };
	log.style.flexBasis = "20000px";
	scroll(1), scroll(0);
	const first = Number(log.querySelector("[data-line]").dataset.line);
	for (let had = -1; skip + lines.length < end; ) {
		if (had === lines.length) throw new Error("line " + (first + skip + had) + " is not drawn");
		had = lines.length;
		scroll(20 * (skip + had));
		for (const row of log.querySelectorAll("[data-line]"))
			if (Number(row.dataset.line) === first + skip + lines.length) lines.push(row.textContent);
	}
	log.style.flexBasis = "";
	return lines;
}`

// LogLines returns every line of the ended log that the console shows. It reads them from the document as it
// scrolls, and goes through all parts of a long log. The log must be at its first part, and not filtered.
func (t *Tab) LogLines() []string {
	t.test.T.Helper()
	const batch = 50_000
	const later = ".parts button:not([aria-disabled])"
	var lines []string
	for {
		t.See("[aria-label=Log]:has(.log) .size[aria-busy=false]")
		for start := len(lines); ; {
			more := Eval[[]string](t, readLines, len(lines)-start, batch)
			if len(more) == 0 {
				break
			}
			lines = append(lines, more...)
		}
		if !Eval[bool](t, `(...query) => !!`+find+`(...query)`, later, "Later") {
			return lines
		}
		t.Click(later, "Later")
		t.Until("the next part", `line => !!document.querySelector(".log [data-line='" + line + "']")`, len(lines)+1)
	}
}
