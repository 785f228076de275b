// Package crds installs the CRDs that this build was made for, and tells what older ones lack.
package crds

import (
	"context"
	"fmt"
	"io"
	"io/fs"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/remora-ray/remora/charts"
)

// Print writes the CRDs as YAML documents.
func Print(out io.Writer) error {
	return each(func(text []byte) error {
		_, err := fmt.Fprintf(out, "---\n%s", text)
		return err
	})
}

// Apply creates the CRDs or replaces their content, whoever installed them. Their objects stay.
func Apply(ctx context.Context, writer client.Writer, out io.Writer) error {
	return each(func(text []byte) error {
		crd := &unstructured.Unstructured{}
		if err := yaml.Unmarshal(text, crd); err != nil {
			return err
		}
		content := client.ApplyConfigurationFromUnstructured(crd)
		if err := writer.Apply(ctx, content, client.FieldOwner("remora"), client.ForceOwnership); err != nil {
			return fmt.Errorf("apply the CRD %s: %w", crd.GetName(), err)
		}
		_, err := fmt.Fprintln(out, "Applied", crd.GetName())
		return err
	})
}

func each(use func(text []byte) error) error {
	return fs.WalkDir(charts.CRDs, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := charts.CRDs.ReadFile(path)
		if err != nil {
			return err
		}
		return use(text)
	})
}
