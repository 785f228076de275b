package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"path/filepath"
	"reflect"
	"strings"
)

// ownTypes holds the types that the API packages declare, by name. It is read from source
// rather than by reflection, so that generation works while the package does not compile.
type ownTypes map[string]ast.Expr

func parseOwnTypes(dir string) (ownTypes, error) {
	paths, err := filepath.Glob(filepath.Join(dir, "*", "*", "*.go"))
	if err != nil {
		return nil, err
	}
	own := ownTypes{}
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		ast.Inspect(file, func(node ast.Node) bool {
			if spec, ok := node.(*ast.TypeSpec); ok {
				own[spec.Name.Name] = spec.Type
			}
			return true
		})
	}
	return own, nil
}

// fields maps the JSON names of a struct of ours to their types, looking through pointers,
// slices and maps. It is empty for any other type.
func (own ownTypes) fields(typ ast.Expr) map[string]ast.Expr {
	switch t := typ.(type) {
	case *ast.Ident:
		return own.fields(own[t.Name])
	case *ast.SelectorExpr:
		if from, _ := t.X.(*ast.Ident); from != nil && from.Name == "rayv1" {
			return own.fields(t.Sel)
		}
	case *ast.StarExpr:
		return own.fields(t.X)
	case *ast.ArrayType:
		return own.fields(t.Elt)
	case *ast.MapType:
		return own.fields(t.Value)
	case *ast.StructType:
		fields := map[string]ast.Expr{}
		for _, field := range t.Fields.List {
			if name := jsonName(field); name != "" {
				fields[name] = field.Type
			} else {
				maps.Copy(fields, own.fields(field.Type))
			}
		}
		return fields
	}
	return nil
}

func jsonName(field *ast.Field) string {
	if field.Tag == nil {
		return ""
	}
	name, _, _ := strings.Cut(reflect.StructTag(strings.Trim(field.Tag.Value, "`")).Get("json"), ",")
	return name
}
