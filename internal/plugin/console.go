package plugin

import (
	"cmp"
	"context"
	"fmt"
	"html"
	"os"

	"github.com/cli/browser"
	"github.com/spf13/cobra"

	"github.com/remora-ray/remora/internal/user/console"
)

func consoleCommand(a *app) *cobra.Command {
	var options console.Options
	var noBrowser bool
	command := &cobra.Command{
		Use:   "console",
		Short: "Open a web page that shows what runs, what is stuck and what it holds",
		Long: `Serve the web console on this machine's loopback address until Ctrl-C, and open it in a browser.

It acts with your kubeconfig, and shows all namespaces that you may see unless --namespace names one.
Its address holds a secret, and is the first line that it prints.`,
		Example: `  kubectl ray console

  # One namespace, on a fixed port for an SSH tunnel
  kubectl ray console --namespace research --port 8266 --no-browser`,
		Args:              argCount(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.serveConsole(cmd.Context(), options, !noBrowser)
		},
	}
	command.Flags().Uint16Var(&options.Port, "port", 0, "port of loopback to listen on (default: a free one)")
	command.Flags().BoolVar(&noBrowser, "no-browser", false, "only print the address")
	return command
}

func (a *app) serveConsole(ctx context.Context, options console.Options, openBrowser bool) error {
	client, err := a.client()
	if err != nil {
		return err
	}
	if options.Namespace, err = a.namespace(); err != nil {
		return err
	}
	kubeconfig, err := a.flags.ToRawKubeConfigLoader().RawConfig()
	if err != nil {
		return err
	}
	remark := "The console is at this address, which lets whoever has it act as you. Press Ctrl-C to end it."
	options.Context = cmp.Or(*a.flags.Context, kubeconfig.CurrentContext, client.Config().Host)
	options.OnlyNamespace = *a.flags.Namespace != ""
	if !options.OnlyNamespace && client.OwnToken != "" {
		// Merely looking at a job asks its head for the log, and the head's tenant could keep the token.
		client.OwnToken = ""
		remark += "\nRAY_AUTH_TOKEN is not used without --namespace, as any team's cluster could ask for it."
	}
	server, err := console.Start(ctx, client, options)
	if err != nil {
		return fmt.Errorf("%w\nChoose another --port, or leave it out for a free one", err)
	}
	if _, err := fmt.Fprintln(a.out, server.URL); err != nil {
		return err
	}
	a.Say("%s", remark)
	if openBrowser {
		defer a.browse(server.URL)()
	}
	<-ctx.Done()
	return nil
}

const redirectPage = `<!doctype html><title>Remora</title><meta http-equiv="refresh" content="0; url=%s">`

// browse opens an address by way of a private file, as every user can read a program's arguments.
func (a *app) browse(url string) (cleanUp func()) {
	failed := func(err error) { a.Say("No browser could be opened (%v). Open the address yourself.", err) }
	file, err := os.CreateTemp("", "remora-console-*.html")
	if err != nil {
		failed(err)
		return func() {}
	}
	_, err = fmt.Fprintf(file, redirectPage, html.EscapeString(url))
	err = cmp.Or(err, file.Close())
	go func() { // The opener may last as long as the browser.
		if err == nil {
			browser.Stdout, browser.Stderr = nil, nil
			err = browser.OpenFile(file.Name())
		}
		if err != nil {
			failed(err)
		}
	}()
	return func() { _ = os.Remove(file.Name()) }
}
