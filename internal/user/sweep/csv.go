package sweep

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

type cell struct {
	text   string
	quoted bool
}

type row struct {
	line  int
	cells []cell
}

// emptyMark stands for an empty value. A spreadsheet cannot save "" apart from a cell that was left empty.
const emptyMark = "(empty)"

var (
	// Excel reads and some programs write a first line that names the separator.
	separatorLine   = regexp.MustCompile(`^"?sep=."?`)
	separator       = regexp.MustCompile("[,;\t|]")
	numberWithComma = regexp.MustCompile(`^[-+]?[\d.]+,[\d.]+([eE][-+]?\d+)?$`)
	totalLabel      = regexp.MustCompile(`(?i)^(grand )?totals?:?$`)
)

// ParseTable reads CSV whose first row names the parameters, and returns a setting for each other row.
func ParseTable(text string) (settings []Setting, warnings []string, _ error) {
	if !isText(text) {
		return nil, nil, errors.New(`it is not UTF-8 text; save it as "CSV UTF-8"`)
	}
	text = separatorLine.ReplaceAllString(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "")
	comma := ','
	// No name holds a separator, so the header shows which one is used.
	header, _, _ := strings.Cut(strings.TrimLeft(text, " \n"), "\n")
	if found := separator.FindString(header); found != "" {
		comma = rune(found[0])
	}
	rows, err := readRows(text, comma, false)
	if err != nil {
		return nil, nil, err
	}
	if len(rows) < 2 {
		return nil, nil, errors.New("it needs a row of the parameters' names, and then a row for each job")
	}
	if err := checkHeader(rows[0]); err != nil {
		return nil, nil, fmt.Errorf("line %d must name the parameters: %w", rows[0].line, err)
	}
	if last := rows[len(rows)-1]; len(rows) > 2 && last.isTotal() {
		return nil, nil, fmt.Errorf("line %d looks like a row of totals; remove it, or move it up if it is a job",
			last.line)
	}
	for _, r := range rows[1:] {
		setting, err := r.under(rows[0])
		if err != nil {
			return nil, nil, err
		}
		settings = append(settings, setting)
	}
	return settings, warnOfComma(rows[1:]), nil
}

// isTotal reports whether a row begins with a word such as "Total".
func (r row) isTotal() bool {
	first := slices.IndexFunc(r.cells, func(c cell) bool { return c.text != "" })
	return totalLabel.MatchString(r.cells[first].text)
}

// warnOfComma names the first quoted value such as "0,1", which may be a list or a spreadsheet's number.
func warnOfComma(rows []row) []string {
	for _, r := range rows {
		for _, c := range r.cells {
			if numberWithComma.MatchString(c.text) {
				const warning = "line %d: the command gets %s as it stands, with its comma"
				return []string{fmt.Sprintf(warning, r.line, c.text)}
			}
		}
	}
	return nil
}

func checkHeader(header row) error {
	seen := map[string]bool{}
	for _, name := range header.cells {
		if name.text == "" {
			continue
		}
		if err := checkName(name.text); err != nil {
			return err
		}
		if seen[name.text] {
			return fmt.Errorf("%s is there twice", name.text)
		}
		seen[name.text] = true
	}
	return nil
}

// under names a row's values. Spreadsheets also save columns that are empty throughout.
func (r row) under(header row) (Setting, error) {
	setting := Setting{}
	for i := range max(len(r.cells), len(header.cells)) {
		switch named := i < len(header.cells) && header.cells[i].text != ""; {
		case named && (i >= len(r.cells) || r.cells[i].text == ""):
			return nil, fmt.Errorf("line %d has no value for %s; remove a row that is not a job, "+
				"or write %s for an empty value", r.line, header.cells[i].text, emptyMark)
		case named && r.cells[i].text == emptyMark:
			setting[header.cells[i].text] = ""
		case named && !r.cells[i].quoted && numberWithComma.MatchString(r.cells[i].text):
			return nil, fmt.Errorf("line %d has %s for %s; write a number with a decimal point and no comma, "+
				"or put the value in double quotes", r.line, r.cells[i].text, header.cells[i].text)
		case named:
			setting[header.cells[i].text] = r.cells[i].text
		case i < len(r.cells) && r.cells[i].text != "":
			return nil, fmt.Errorf("line %d has the value %q in column %d, which line %d does not name",
				r.line, r.cells[i].text, i+1, header.line)
		}
	}
	return setting, nil
}

// readRows leaves out empty rows, and the spaces around a value that is not in quotes.
func readRows(text string, comma rune, lazyQuotes bool) (rows []row, _ error) {
	reader, lines := csv.NewReader(strings.NewReader(text)), strings.Split(text, "\n")
	reader.Comma, reader.FieldsPerRecord, reader.LazyQuotes = comma, -1, lazyQuotes
	reader.TrimLeadingSpace = comma != '\t'
	for {
		fields, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return rows, nil
		} else if err != nil {
			return nil, err
		}
		var r row
		r.line, _ = reader.FieldPos(0)
		for i, field := range fields {
			line, column := reader.FieldPos(i)
			quoted := strings.HasPrefix(lines[line-1][min(column-1, len(lines[line-1])):], `"`)
			if !quoted {
				field = strings.TrimSpace(field)
			}
			r.cells = append(r.cells, cell{field, quoted})
		}
		if slices.ContainsFunc(r.cells, func(c cell) bool { return c.text != "" }) {
			rows = append(rows, r)
		}
	}
}
