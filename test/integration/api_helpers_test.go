package integration

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"io"
	"mime/multipart"
	"net/http"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"k8s.io/client-go/rest"
)

// apiCaller calls the server's API as one user. Each reply must be as the server's OpenAPI file says.
type apiCaller struct {
	*testing.T
	config *rest.Config
	// routes finds a request's operation.
	routes     *http.ServeMux
	operations map[string]*routers.Route
}

func newAPICaller(t *testing.T, server *Server, user *historyReader) *apiCaller {
	t.Helper()
	c := &apiCaller{t, server.APIConfig(user.config.BearerToken), http.NewServeMux(), map[string]*routers.Route{}}
	_, text := server.Call(user.config.BearerToken, http.MethodGet, "/openapi.json", "")
	description, err := openapi3.NewLoader().LoadFromData([]byte(text))
	c.must(err)
	for path, item := range description.Paths.Map() {
		for method, operation := range item.Operations() {
			pattern := method + " " + strings.Replace(path, "{path}", "{path...}", 1)
			if strings.HasSuffix(path, "/") {
				pattern += "{$}"
			}
			c.routes.Handle(pattern, http.NotFoundHandler())
			c.operations[pattern] = &routers.Route{Spec: description, PathItem: item, Operation: operation}
		}
	}
	return c
}

func (c *apiCaller) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

// open returns once the reply's headers have come. A route is a method and a path.
func (c *apiCaller) open(route, contentType string, body io.Reader) *http.Response {
	c.Helper()
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(c.Context(), method, c.config.Host+path, body)
	c.must(err)
	request.Header.Set("Content-Type", contentType)
	transport, err := rest.TransportFor(c.config)
	c.must(err)
	response, err := transport.RoundTrip(request)
	c.must(err)
	return response
}

// send requires a status, and these texts in the reply.
func (c *apiCaller) send(route, contentType string, body io.Reader, status int, texts ...string) string {
	c.Helper()
	response := c.open(route, contentType, body)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	c.must(err)
	if response.StatusCode != status {
		c.Fatalf("%s: %d %.1000s, want %d", route, response.StatusCode, reply, status)
	}
	for _, text := range texts {
		if !bytes.Contains(reply, []byte(text)) {
			c.Errorf("%s: %.2000s lacks %q", route, reply, text)
		}
	}
	_, pattern := c.routes.Handler(response.Request)
	input := &openapi3filter.ResponseValidationInput{
		RequestValidationInput: &openapi3filter.RequestValidationInput{
			Request: response.Request, Route: c.operations[pattern],
		},
		Status: status, Header: response.Header, Options: &openapi3filter.Options{
			IncludeResponseStatus: true, ExcludeResponseBody: response.Header.Get("Content-Type") == "application/zip",
		},
	}
	if err := openapi3filter.ValidateResponse(c.Context(), input.SetBodyBytes(reply)); err != nil {
		c.Errorf("%s: %v", route, err)
	}
	return string(reply)
}

func (c *apiCaller) want(route string, status int, texts ...string) string {
	c.Helper()
	return c.send(route, "", nil, status, texts...)
}

func (c *apiCaller) decode(reply string, into any) {
	c.Helper()
	c.must(json.Unmarshal([]byte(reply), into))
}

// apiPart is one of a submission.
type apiPart struct{ name, file, content string }

func (c *apiCaller) submit(namespace string, parts []apiPart, status int, texts ...string) string {
	c.Helper()
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	for _, part := range parts {
		content, err := form.CreateFormFile(part.name, part.file)
		c.must(err)
		_, _ = io.WriteString(content, part.content)
	}
	c.must(form.Close())
	route := "POST /remora/v1/namespaces/" + namespace + "/submissions"
	return c.send(route, form.FormDataContentType(), &body, status, texts...)
}

// unzip returns an archive's files by their names.
func (c *apiCaller) unzip(content string) map[string]string {
	c.Helper()
	archive, err := zip.NewReader(strings.NewReader(content), int64(len(content)))
	c.must(err)
	files := map[string]string{}
	for _, file := range archive.File {
		member, err := file.Open()
		c.must(err)
		text, err := io.ReadAll(member)
		c.must(err)
		files[file.Name] = string(text)
	}
	return files
}
