package console

import (
	"html/template"
	"net/http"
)

// The page's address is dashboard/KIND/NAMESPACE/NAME, three folders below the console's own.
var noDashboardPage = template.Must(template.New("").Parse(`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>No dashboard · Remora</title>
<link rel="stylesheet" href="../../../css/theme.css">
<link rel="stylesheet" href="../../../css/controls.css">
<main class="blank">
<h2>Ray's dashboard cannot be opened</h2>
<p class="sentence">{{.Reason}}</p>
{{if .Name}}<a class="button plain" href="../../../#/{{.Kind}}/{{.Namespace}}/{{.Name}}">Go to {{.Name}}</a>
{{else}}<a class="button plain" href="../../../">Go to the overview</a>
{{end -}}
</main>
`))

// ServeNoDashboard answers a link that was followed too late, or from a page that could not know better.
func ServeNoDashboard(w http.ResponseWriter, r *http.Request, err error) {
	w.Header().Set("Content-Type", contentTypes[".html"])
	w.WriteHeader(statusOf(err))
	_ = noDashboardPage.Execute(w, map[string]string{
		"Reason": explain(err),
		"Kind":   r.PathValue("kind"), "Namespace": r.PathValue("namespace"), "Name": r.PathValue("name"),
	})
}
