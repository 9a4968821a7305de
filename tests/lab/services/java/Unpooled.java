import static java.util.concurrent.CompletableFuture.supplyAsync;

import java.util.concurrent.CompletableFuture;

class Unpooled {
    void virtualThreads(Runnable task) {
        Object spring = new VirtualThreadTaskExecutor("bg-"); // unbounded-threads
        Object built = new SimpleAsyncTaskExecutorBuilder().build(); // unbounded-threads
        Thread.startVirtualThread(task); // unbounded-threads
        Thread.ofVirtual().name("one").start(task); // unbounded-threads
        Object factory = Thread.ofVirtual().factory();
    }

    void sharedPool(Runnable task, Executor own, Jobs jobs) {
        CompletableFuture.runAsync(task); // common-pool
        CompletableFuture.<Map<A, B>>supplyAsync(() -> load(1, 2)); // common-pool
        supplyAsync(this::load) // common-pool
            .handleAsync((value, error) -> value) // common-pool
            .thenApplyAsync(this::save, own);
        ForkJoinPool.commonPool().execute(task); // common-pool
        CompletableFuture.runAsync(task, own);
        jobs.runAsync(task);
    }
}
