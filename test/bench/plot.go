package main

import (
	"fmt"
	"os"
	"strings"
)

// A sample is what the operator had used when so many pods existed.
type sample struct {
	pods                    int
	seconds, cpu, megabytes float64
}

const panelWidth, panelHeight, margin = 200.0, 160.0, 40.0

// plot draws each figure over the number of pods, beside the straight line between its ends.
func plot(file string, samples []sample) {
	panels := []struct {
		title string
		value func(sample) float64
	}{
		{"Elapsed seconds", func(s sample) float64 { return s.seconds }},
		{"Operator's CPU seconds", func(s sample) float64 { return s.cpu }},
		{"Operator's peak MB", func(s sample) float64 { return s.megabytes }},
	}
	svg := &strings.Builder{}
	fmt.Fprintf(svg,
		`<svg xmlns="http://www.w3.org/2000/svg" width="%g" height="%g" font-family="sans-serif" font-size="12">`+"\n",
		float64(len(panels))*(panelWidth+2*margin), panelHeight+2*margin)
	svg.WriteString(`<rect width="100%" height="100%" fill="white"/>` + "\n")
	for i, panel := range panels {
		fmt.Fprintf(svg, `<g transform="translate(%g,%g)">`+"\n", float64(i)*(panelWidth+2*margin)+margin, margin)
		drawPanel(svg, panel.title, samples, panel.value)
		svg.WriteString("</g>\n")
	}
	svg.WriteString("</svg>\n")
	check(os.WriteFile(file, []byte(svg.String()), 0o644))
}

func drawPanel(svg *strings.Builder, title string, samples []sample, value func(sample) float64) {
	last := samples[len(samples)-1]
	var points []string
	for _, s := range samples {
		points = append(points, fmt.Sprintf("%.1f,%.1f", panelWidth*float64(s.pods)/float64(last.pods),
			panelHeight*(1-value(s)/value(last))))
	}
	line := func(style string, points ...string) {
		fmt.Fprintf(svg, `<polyline fill="none" %s points="%s"/>`+"\n", style, strings.Join(points, " "))
	}
	text := func(x, y float64, anchor, words string) {
		fmt.Fprintf(svg, `<text x="%g" y="%g" text-anchor="%s">%s</text>`+"\n", x, y, anchor, words)
	}
	line(`stroke="black"`, "0,0", fmt.Sprint("0,", panelHeight), fmt.Sprint(panelWidth, ",", panelHeight))
	line(`stroke="gray" stroke-dasharray="4"`, points[0], points[len(points)-1])
	line(`stroke="#0b62a4" stroke-width="2"`, points...)
	text(0, -16, "start", title)
	text(-5, 4, "end", fmt.Sprintf("%.0f", value(last)))
	text(-5, panelHeight+4, "end", "0")
	text(panelWidth, panelHeight+16, "end", fmt.Sprint(last.pods, " pods"))
}
