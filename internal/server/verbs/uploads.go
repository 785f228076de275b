package verbs

import (
	"fmt"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/remora-ray/remora/internal/server/access"
)

const (
	// MaxSubmission bounds the body of a submission, and what one user's submissions hold at once.
	MaxSubmission = 32 << 20
	// maxHeld bounds what all of them hold.
	maxHeld = 2 * MaxSubmission
	// leastHeld is about what packing and storing take beside the body.
	leastHeld = 2 << 20
)

func errTooLarge() error {
	return apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("a submission may have %d MiB; "+
		"send a larger folder with kubectl ray job submit", MaxSubmission>>20))
}

// uploads counts the bytes of submissions that are in memory.
type uploads struct {
	mu      sync.Mutex
	total   int64
	byOwner map[string]int64
}

// reserve makes room for a body, whose length is negative if it is not known. It does not wait.
func (u *uploads) reserve(user string, length int64) (release func(), _ error) {
	if length > MaxSubmission {
		return nil, errTooLarge()
	}
	size := max(length, leastHeld)
	if length < 0 {
		size = MaxSubmission
	}
	owner := access.Owner(user)
	u.mu.Lock()
	defer u.mu.Unlock()
	switch {
	case u.byOwner[owner]+size > MaxSubmission:
		return nil, apierrors.NewTooManyRequests("your other submissions are still being uploaded", 1)
	case u.total+size > maxHeld:
		return nil, apierrors.NewTooManyRequests("the server is busy with other uploads", 5)
	case u.byOwner == nil:
		u.byOwner = map[string]int64{}
	}
	u.add(owner, size)
	return func() {
		u.mu.Lock()
		defer u.mu.Unlock()
		u.add(owner, -size)
	}, nil
}

func (u *uploads) add(owner string, size int64) {
	u.total += size
	if u.byOwner[owner] += size; u.byOwner[owner] == 0 {
		delete(u.byOwner, owner)
	}
}
