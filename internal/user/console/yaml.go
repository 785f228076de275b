package console

import (
	"cmp"
	"sync"

	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora-ray/remora/internal/user/view"
)

// Its YAML is most of what an object's page costs, and all who have that page open need it at the same moment.
var (
	recentYAML   = lru.New(32)
	recentYAMLMu sync.Mutex
)

// yamlOf returns the YAML of an object that is never changed, or why it has none.
func yamlOf(object client.Object) string {
	recentYAMLMu.Lock()
	text, found := recentYAML.Get(object)
	if !found {
		text = sync.OnceValue(func() string {
			text, err := view.YAML(object)
			return cmp.Or(explain(err), string(text))
		})
		recentYAML.Add(object, text)
	}
	recentYAMLMu.Unlock()
	return text.(func() string)()
}
