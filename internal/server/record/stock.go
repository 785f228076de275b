package record

import (
	"bytes"
	"context"
	"io"
	"net/http"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/api/remora/v1alpha1"
	"github.com/remora-ray/remora/internal/model/pool"
	"github.com/remora-ray/remora/internal/server/store"
)

// Nothing of a pool's cluster is stored until a job claims it: it may never have one, or that job may opt out.
// Its logs wait on its pods, and are then read from their start. Its few events wait in memory.

// maxHeldPushes bounds the bytes of Ray's events that wait. An idle cluster reports only its nodes.
const maxHeldPushes = 256 << 10

func inStock(cluster *rayv1.RayCluster) bool {
	owner := pool.Owner(cluster)
	return owner != nil && owner.Kind == v1alpha1.KindPool && pool.Of(cluster) != ""
}

// awaitClaim reports false for a cluster that goes while it is in stock.
func (c *cluster) awaitClaim(ctx context.Context) bool {
	select {
	case <-c.claimed:
	case <-c.gone:
	case <-ctx.Done():
	}
	return isClosed(c.claimed)
}

// holdPush keeps a batch for a record that is yet to be opened. If it reports false, Ray must send that again.
func (c *cluster) holdPush(request *http.Request) bool {
	size := request.ContentLength
	if pool.Of(c.latest()) == "" || size < 0 || size > maxHeldPushes {
		return false
	}
	body, err := io.ReadAll(request.Body)
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil || c.writer != nil || c.heldSize+len(body) > maxHeldPushes {
		return false
	}
	c.heldPushes, c.heldSize = append(c.heldPushes, body), c.heldSize+len(body)
	return true
}

// storeHeldPushes is called once the writer is set, so no more are held.
func (c *cluster) storeHeldPushes(ctx context.Context, writer *store.Writer) {
	for _, body := range c.heldPushes {
		if !c.recorded() {
			break
		}
		// If the record was slow to open, these are the job's events too.
		if c.learnJobSecrets(ctx) != nil {
			c.noteLoss(writer, errNoSecrets)
			break
		}
		if _, lost := c.decode(&pushBody{from: bytes.NewReader(body)}, writer); lost != nil {
			c.noteLoss(writer, lost)
		}
	}
	c.heldPushes = nil
}
