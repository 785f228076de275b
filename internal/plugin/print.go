package plugin

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/printers"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora-ray/remora/internal/user/view"
)

// printer writes rows as a table, or their objects in another format.
type printer struct {
	out     io.Writer
	objects printers.ResourcePrinter

	table interface {
		io.Writer
		Flush() error
	}
	columns []string
	wide    bool
}

func (l *listing) printer(out io.Writer) (p *printer, err error) {
	p = &printer{out: out, table: printers.GetNewTabWriter(out), wide: *l.output.OutputFormat == "wide"}
	if *l.output.OutputFormat != "" && !p.wide || *l.output.TemplatePrinterFlags.TemplateArgument != "" {
		if p.objects, err = l.output.ToPrinter(); genericclioptions.IsNoCompatiblePrinterError(err) {
			err = errors.New("--output must be wide, json, yaml, name, jsonpath=TEMPLATE or go-template=TEMPLATE")
		}
		return p, err
	}
	p.columns = l.columns(l.allNamespaces, p.wide)
	if !l.noHeaders {
		fmt.Fprintln(p.table, strings.Join(p.columns, "\t")) // Held back until the flush.
	}
	return p, nil
}

func (p *printer) flush() error { return p.table.Flush() }

func (p *printer) one(r row) error {
	if p.objects != nil {
		return p.objects.PrintObj(r.object, p.out)
	}
	const causeWidth = 100
	cells := make([]string, len(p.columns))
	for i, column := range p.columns {
		switch cells[i] = oneLine(r.cell(column)); {
		case column == "CAUSE" && !p.wide:
			cells[i] = clip(cells[i], causeWidth)
		case column != "CAUSE" && cells[i] == "":
			cells[i] = "<none>" // So that awk counts right.
		}
	}
	_, err := fmt.Fprintln(p.table, strings.Join(cells, "\t"))
	return err
}

// all prints one List, unless the format has no use for it or a single object was asked for.
func (p *printer) all(rows []row, single bool) error {
	_, byName := p.objects.(*printers.NamePrinter)
	if p.objects == nil || byName || single {
		for _, r := range rows {
			if err := p.one(r); err != nil {
				return err
			}
		}
		return p.flush()
	}
	list := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": "v1", "kind": "List"}}
	for _, r := range rows {
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(r.object)
		if err != nil {
			return err
		}
		list.Items = append(list.Items, unstructured.Unstructured{Object: fields})
	}
	return p.objects.PrintObj(list, p.out)
}

func (a *app) printYAML(object client.Object) error {
	manifest, err := view.YAML(object)
	if err == nil {
		_, err = a.out.Write(manifest)
	}
	return err
}

func (a *app) printTable(columns []string, rows []row, wide, noHeaders bool) error {
	p := &printer{out: a.out, table: printers.GetNewTabWriter(a.out), columns: columns, wide: wide}
	if !noHeaders {
		fmt.Fprintln(p.table, strings.Join(columns, "\t"))
	}
	return p.all(rows, false)
}

func (a *app) printJSON(value any) error {
	encoder := json.NewEncoder(a.out)
	encoder.SetIndent("", "    ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// orEmpty keeps a list from being null in JSON, which jq cannot go through.
func orEmpty[T any](list []T) []T { return append([]T{}, list...) }
