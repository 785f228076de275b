package kubeapi

import (
	"net/http"
	"net/url"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/remora-ray/remora/internal/server/access"
)

// collection is what can be listed and watched.
type collection struct {
	group, resource string
	// restriction is a field selector that is added to the caller's.
	restriction string
}

// list ends a watch once its right is withdrawn, as the API server checks that only at the start.
func (a *API) list(w http.ResponseWriter, r *http.Request, of collection) error {
	query, watch, err := of.read(r.URL.RawQuery)
	if err != nil {
		return err
	}
	if watch != nil {
		need := access.Need{Action: "a watch", Namespace: r.PathValue("namespace"), Rights: []access.Right{*watch}}
		ctx, cancel, err := a.Rights.While(r.Context(), access.CallerOf(r.Context()), need)
		if err != nil {
			return err
		}
		defer cancel()
		r = r.WithContext(ctx)
	}
	return forward(w, r, query)
}

// read returns the query to send on, and the right that it takes if the API server will take it for a watch.
func (c collection) read(rawQuery string) (_ string, watch *access.Right, _ error) {
	query, err := url.ParseQuery(rawQuery)
	if err != nil {
		return "", nil, apierrors.NewBadRequest("the query: " + err.Error())
	}
	const key = "fieldSelector"
	selector, err := fields.ParseSelector(query.Get(key))
	if err != nil {
		return "", nil, apierrors.NewBadRequest(key + ": " + err.Error())
	}
	if c.restriction != "" {
		query.Set(key, strings.TrimSuffix(c.restriction+","+selector.String(), ","))
	}
	// Kubernetes takes all but "false" and "0" for true, even no value.
	watching, values := false, query["watch"]
	if err := runtime.Convert_Slice_string_To_bool(&values, &watching, nil); err != nil || !watching {
		return query.Encode(), nil, err
	}
	// A Role with resourceNames allows the watch of one name.
	name, _ := selector.RequiresExactMatch(metav1.ObjectNameField)
	return query.Encode(), &access.Right{Verb: "watch", Group: c.group, Resource: c.resource, Name: name}, nil
}
