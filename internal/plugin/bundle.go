package plugin

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/remora-ray/remora/internal/user/bundle"
	"github.com/remora-ray/remora/internal/user/view"
)

func bundleCommand(a *app) *cobra.Command {
	var file string
	cmd := &cobra.Command{
		Use: "bundle [NAME|TYPE/NAME]", Aliases: []string{"support-bundle"},
		Short: "Write a support bundle that holds no secret",
		Long: `Write an archive for a bug report: one object or all Ray objects of the namespace, their pods and events,
and what the operator logged about the namespace.

It reads no Secret and no output of your pods. It masks variables, commands, runtime environments, Serve
configs, annotations, and credentials in URLs.`,
		Example: `  kubectl ray bundle rayjob/train
  kubectl ray bundle -n team-a -o team-a.tar.gz`,
		Args: argCount(0, 1), ValidArgsFunction: onlyFirst(a.completeRefs(view.Kinds...)),
		RunE: func(cmd *cobra.Command, args []string) error {
			b, err := a.collectBundle(cmd.Context(), args)
			if err != nil {
				return err
			}
			if file == "-" {
				return b.Write(a.out)
			}
			file = cmp.Or(file, "ray-bundle-"+time.Now().Format("20060102-150405")+".tar.gz")
			var archive bytes.Buffer
			if err := b.Write(&archive); err != nil {
				return err
			}
			if err := os.WriteFile(file, archive.Bytes(), 0o600); err != nil {
				return err
			}
			fmt.Fprintln(a.out, file)
			return nil
		},
	}
	cmd.Flags().StringVarP(&file, "output", "o", "", "The `file` to write, or - (default: ray-bundle-TIME.tar.gz)")
	return cmd
}

func (a *app) collectBundle(ctx context.Context, args []string) (*bundle.Bundle, error) {
	c, err := a.client()
	if err != nil {
		return nil, err
	}
	var subject view.Ref
	if subject.Namespace, err = a.namespace(); err == nil && len(args) > 0 {
		subject, err = parseRef(args[0], subject.Namespace, view.Kinds)
	}
	if err != nil {
		return nil, err
	}
	b, err := bundle.Collect(ctx, c, subject)
	if err != nil {
		return nil, err
	}
	a.warnAll(b.Gaps)
	return b, ctx.Err()
}
