package quarantine

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/api/remora/v1alpha1"
)

var (
	rayResource = regexp.MustCompile(
		`/apis/(?:ray\.io/v1|remora\.ray\.io/v1alpha1)/(?:namespaces/[^/]+/)?(ray[a-z]+)(?:/|$)`)
	blanks = map[string]runtime.Object{
		"rayclusters": &rayv1.RayCluster{}, "rayjobs": &rayv1.RayJob{},
		"rayservices": &rayv1.RayService{}, "raycronjobs": &rayv1.RayCronJob{},
		"rayclusterpools": &v1alpha1.RayClusterPool{},
	}
)

// Transport screens the Ray objects in the API server's replies. It fits rest.Config.Wrap, as
// client-go has no later place at which one object of a list or watch can be set aside.
func Transport(next http.RoundTripper) http.RoundTripper { return transport{next} }

type transport struct{ next http.RoundTripper }

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err != nil || response.StatusCode != http.StatusOK ||
		!strings.HasPrefix(response.Header.Get("Content-Type"), "application/json") {
		return response, err
	}
	if match := rayResource.FindStringSubmatch(request.URL.Path); match != nil && blanks[match[1]] != nil {
		response.ContentLength = -1
		response.Body = &body{Closer: response.Body, documents: json.NewDecoder(response.Body), blank: blanks[match[1]]}
	}
	return response, nil
}

// WrappedRoundTripper lets client-go reach the connections below.
func (t transport) WrappedRoundTripper() http.RoundTripper { return t.next }

// body screens a reply document by document, so that a watch still streams.
type body struct {
	io.Closer
	documents *json.Decoder
	blank     runtime.Object
	unread    bytes.Reader
}

func (b *body) Read(buffer []byte) (int, error) {
	if b.unread.Len() == 0 {
		var document json.RawMessage
		if err := b.documents.Decode(&document); err != nil {
			return 0, err
		}
		b.unread.Reset(screenDocument(document, b.blank))
	}
	return b.unread.Read(buffer)
}

// screenDocument takes one object, a list of them, or a watch event.
func screenDocument(document json.RawMessage, blank runtime.Object) json.RawMessage {
	var fields map[string]json.RawMessage
	err := json.Unmarshal(document, &fields)
	if err != nil || string(fields["kind"]) == `"Status"` || string(fields["type"]) == `"ERROR"` {
		return document
	}
	var replaced bool
	switch {
	case fields["kind"] == nil:
		fields["object"], replaced = screen(fields["object"], blank)
	case bytes.HasSuffix(fields["kind"], []byte(`List"`)):
		fields["items"], replaced = screenItems(fields["items"], blank)
	default:
		document, _ = screen(document, blank)
	}
	if replaced {
		if rewritten, err := json.Marshal(fields); err == nil {
			return rewritten
		}
	}
	return document
}

func screenItems(list json.RawMessage, blank runtime.Object) (screened json.RawMessage, replaced bool) {
	var items []json.RawMessage
	if json.Unmarshal(list, &items) != nil {
		return list, false
	}
	for i := range items {
		if item, changed := screen(items[i], blank); changed {
			items[i], replaced = item, true
		}
	}
	if !replaced {
		return list, false
	}
	screened, err := json.Marshal(items)
	return screened, err == nil
}
