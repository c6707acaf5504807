int workload(void);

int main(void) { return workload(); }
