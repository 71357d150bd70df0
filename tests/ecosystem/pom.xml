<?xml version="1.0" encoding="UTF-8"?>
<!-- The jars of each program, as a profile. `install` reads this. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>klamm</groupId>
  <artifactId>ecosystem</artifactId>
  <version>0</version>
  <packaging>pom</packaging>
  <properties>
    <flink.version>2.2.1</flink.version>
  </properties>
  <profiles>
    <profile>
      <id>debezium</id>
      <dependencies>
        <dependency><groupId>io.debezium</groupId><artifactId>debezium-connector-postgres</artifactId><version>3.7.1.Final</version></dependency>
      </dependencies>
    </profile>
    <profile>
      <id>flink</id>
      <dependencies>
        <dependency><groupId>org.apache.flink</groupId><artifactId>flink-clients</artifactId><version>${flink.version}</version></dependency>
        <dependency><groupId>org.apache.flink</groupId><artifactId>flink-connector-base</artifactId><version>${flink.version}</version></dependency>
        <dependency><groupId>org.apache.flink</groupId><artifactId>flink-connector-kafka</artifactId><version>5.0.0-2.2</version></dependency>
        <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version></dependency>
      </dependencies>
    </profile>
    <profile>
      <id>mirror-maker</id>
      <dependencies>
        <dependency><groupId>org.apache.kafka</groupId><artifactId>connect-mirror</artifactId><version>4.3.1</version></dependency>
        <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version></dependency>
      </dependencies>
    </profile>
  </profiles>
</project>
